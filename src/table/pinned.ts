import type { Snapshot, TableStore } from "./snapshot.js";

/** The same table, at one state whatever is committed. */
export function pinnedAt(store: TableStore, snapshot: Snapshot): TableStore {
  const { format, location, name, branch } = store;
  return {
    ...{ format, location, name, branch, isPinned: true },
    snapshot: () => Promise.resolve(snapshot),
    onBranch: (other) => store.onBranch(other),
    history: (limit) => store.history(limit),
    changeLog: () => store.changeLog(),
  };
}
