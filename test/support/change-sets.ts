// What tests that drive a format below the API need not spell out.
import { randomUUID } from "node:crypto";
import type { ChangeSet } from "../../src/table/change-set.js";

export const PLAIN_DEFINITION = {
  formatVersion: undefined,
  changeFeed: false,
  key: [],
  checks: [],
  clusterBy: [],
};

export function changes(given: Partial<ChangeSet>): ChangeSet {
  return {
    commitId: randomUUID(),
    operation: "MERGE",
    readsTable: true,
    added: [],
    masked: [],
    removed: [],
    changeFiles: [],
    identityMarks: new Map(),
    counts: { inserted: 0, updated: 0, deleted: 0, copied: 0 },
    metrics: {
      sourceRows: 0,
      updatedUnmatched: 0,
      deletedUnmatched: 0,
      sourceMs: 0,
      scanMs: 0,
      rewriteMs: 0,
    },
    txn: undefined,
    ...given,
  };
}
