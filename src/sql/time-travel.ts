// `orders VERSION AS OF 3` becomes one name, so that DuckDB can parse the query around it.
import { helperName } from "../duckdb/quote.js";
import { InvalidInputError, invalidOption } from "../errors.js";
import { parseScalar } from "../table/scalar.js";
import { isSnapshotId, type VersionSelector } from "../table/versions.js";
import { aliasFor, nameToken } from "./catalog-names.js";
import { is, type Token } from "./tokens.js";

const PREFIX = helperName("past:");

export function momentSelector(text: string): VersionSelector {
  const micros = parseScalar({ kind: "timestamptz" }, text);
  if (typeof micros !== "bigint") throw invalidOption(`"${text}" is not an ISO 8601 timestamp`);
  return { timestampMs: Number(micros / 1000n) };
}

export function pastName(table: string, isVersion: boolean, value: string): string {
  return PREFIX + JSON.stringify([table, isVersion, value]);
}

/** Splits a name that `markTimeTravel` may have made. */
export function unmarkTimeTravel(name: string): { name: string; at?: VersionSelector; ref?: string } {
  if (!name.startsWith(PREFIX)) return { name };
  const [table, isVersion, value] = JSON.parse(name.slice(PREFIX.length)) as [string, boolean, string];
  if (!isVersion) return { name: table, at: momentSelector(value) };
  if (/^[^\d.+-]/.test(value)) return { name: table, ref: value };
  if (!/^\d+$/.test(value))
    throw new InvalidInputError(
      "SYNTAX",
      `VERSION AS OF needs a whole number, a branch or a tag, not "${value}"`,
    );
  return {
    name: table,
    at: isSnapshotId(BigInt(value)) ? { snapshotId: BigInt(value) } : { version: Number(value) },
  };
}

export function markTimeTravel(tokens: readonly Token[]): Token[] {
  const marked: Token[] = [];
  for (let index = 0, token; (token = tokens[index]); index++) {
    const isVersion = is(token, "VERSION");
    const isAsOf = is(tokens[index + 1], "AS") && is(tokens[index + 2], "OF");
    const value = tokens[index + 3];
    if (!(isVersion || is(token, "TIMESTAMP")) || !isAsOf || !value) {
      marked.push(token);
      continue;
    }
    if (is(marked.at(-1), "FOR")) marked.pop();
    const table = marked.pop()?.text ?? "";
    index += 3;
    marked.push(nameToken(pastName(table, isVersion, value.text)), ...aliasFor(table, tokens[index + 1]));
  }
  return marked;
}
