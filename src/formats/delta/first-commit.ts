// A table's version 0, which may bring rows.
import { UnsupportedFeatureError } from "../../errors.js";
import { firstCommit } from "../../storage/first-commit.js";
import type { FirstLoad, TableStore } from "../../table/snapshot.js";
import type { FormatContext } from "../format.js";
import { type Action, withActionCount } from "./actions.js";
import { folderKeeper } from "./folder-keeper.js";
import { DeltaLog } from "./log.js";
import type { LogKeeper } from "./log-keeper.js";
import { Replay } from "./log-state.js";
import { deltaSnapshot } from "./snapshot.js";
import { readShape } from "./table-shape.js";

export interface NewLog {
  readonly root: string;
  /** As in `Snapshot`. */
  readonly name?: string;
  /** Those of the empty table. */
  readonly actions: readonly Action[];
  /** Returns false if the name is taken. */
  publish(actions: readonly Action[]): Promise<boolean>;
}

/** The empty table's entry and its first write's, as one. */
function joined([creation, ...shape]: readonly Action[], [write, ...rest]: readonly Action[]): Action[] {
  const { operationParameters } = creation?.commitInfo ?? {};
  const commitInfo = {
    ...write?.commitInfo,
    operation: "CREATE TABLE AS SELECT",
    operationParameters,
    readVersion: undefined,
  };
  const hasMetadata = rest.some(({ metaData }) => metaData);
  return withActionCount([
    { commitInfo },
    ...shape.filter(({ metaData }) => !(metaData && hasMetadata)),
    ...rest,
  ]);
}

function unbornStore(context: FormatContext, log: NewLog): TableStore {
  const { root, name, actions: first } = log;
  const keeper: LogKeeper = {
    ...folderKeeper(context.storage),
    name,
    claim: ({ actions, prepare }) =>
      firstCommit(context.storage, name ?? root, async (files) => {
        await prepare(files);
        return (await log.publish(joined(first, actions))) ? { version: 0 } : undefined;
      }),
  };
  const replay = new Replay(root);
  replay.apply(root, first);
  // So that its commit is version 0.
  const state = { ...replay.finish(-1, undefined), entryDigest: "" };
  const snapshot = deltaSnapshot(new DeltaLog(context, root, keeper), state, readShape(state), new WeakMap());
  const unused = (): never => {
    throw new UnsupportedFeatureError("A table that is being created has no branches and no history");
  };
  return {
    format: "delta",
    location: root,
    name,
    branch: undefined,
    snapshot: () => Promise.resolve(snapshot),
    onBranch: unused,
    history: unused,
    changeLog: unused,
  };
}

/** As `Format.create`. */
export async function createLog(
  context: FormatContext,
  log: NewLog,
  load: FirstLoad | undefined,
): Promise<boolean> {
  if (!load) return log.publish(log.actions);
  await load(unbornStore(context, log));
  return true;
}
