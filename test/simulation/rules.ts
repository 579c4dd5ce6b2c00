// The names by which a broken history is reported.
export type Rule =
  | "one live vector"
  | "no missing file"
  | "no stray file"
  | "serial rows"
  | "serial counts"
  | "serial feed"
  | "row ids"
  | "exactly once"
  | "failure commits nothing"
  | "failure has a cause";

export class Violation extends Error {
  constructor(
    readonly rule: Rule,
    detail: string,
  ) {
    super(`Broke "${rule}": ${detail}`);
  }
}

export function demand(rule: Rule, holds: unknown, detail: string) {
  if (!holds) throw new Violation(rule, detail);
}
