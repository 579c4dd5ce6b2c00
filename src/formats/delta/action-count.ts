// A log entry that is cut at the end of a line is still valid, so ours say how many actions they have.
import type { Action } from "./actions.js";

/** Readers pass over what they do not know in `commitInfo`, which must be the first action. */
export function withActionCount(actions: readonly Action[]): Action[] {
  const [first, ...others] = actions;
  return [{ commitInfo: { ...first?.commitInfo, lakemergeActionCount: actions.length } }, ...others];
}

export function checkActionCount(actions: readonly Action[]): void {
  const count = actions[0]?.commitInfo?.lakemergeActionCount;
  if (typeof count === "number" && actions.length < count)
    throw new Error(`it is cut short: it has ${actions.length} of its ${count} actions`);
}
