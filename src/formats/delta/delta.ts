import type { Format } from "../format.js";
import { claimFirstEntry, firstActions } from "./create.js";
import { TABLE_FILE } from "./file-layout.js";
import { createLog } from "./first-commit.js";
import { constraintsIn } from "./settings.js";
import { DeltaStore } from "./store.js";

export const delta: Format = {
  open: (context, location) => new DeltaStore(context, location),
  mayBeOrphan: (path) => TABLE_FILE.test(path),
  checksAmong: constraintsIn,
  create(context, root, definition, _, load) {
    const actions = firstActions(context.ambient, root, definition);
    return createLog(
      context,
      { root, actions, publish: (all) => claimFirstEntry(context.storage, root, all) },
      load,
    );
  },
};
