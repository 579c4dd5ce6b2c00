// Bugs that the simulation must catch. Each is planted with spies, past the library's own internal checks.
import { vi } from "vitest";
import { ChangeFiles } from "../../src/tasks/apply/change-files.js";
import * as newRows from "../../src/tasks/apply/new-rows.js";
import { type Action, vectorId } from "../../src/formats/delta/actions.js";
import type { DeltaFile } from "../../src/formats/delta/data-file.js";
import * as keepers from "../../src/formats/delta/folder-keeper.js";
import type { IcebergDataFile } from "../../src/formats/iceberg/manifests/data-file.js";
import { SnapshotDraft } from "../../src/formats/iceberg/commit/snapshot-draft.js";
import type { Candidate } from "../../src/write/candidate.js";
import * as snapshotDiff from "../../src/write/snapshot-diff.js";
import { Write } from "../../src/write/write.js";
import type { DataFile } from "../../src/table/files.js";
import type { TableFormat } from "../../src/table/snapshot.js";
import { type Plan, twiceOvertakenPlan } from "./plan.js";
import type { Rule } from "./rules.js";

const { diffSnapshots } = snapshotDiff;
const { folderKeeper } = keepers;
const { build } = SnapshotDraft.prototype;
const { commit } = Write.prototype;
const { update } = ChangeFiles.prototype;

/** A spread would lose the methods, and with them the private fields. */
function overriding<T extends object>(target: T, overrides: Partial<T>) {
  return new Proxy(target, {
    get(_, key) {
      const value: unknown = Reflect.get(key in overrides ? overrides : target, key);
      return typeof value === "function" ? value.bind(target) : value;
    },
  });
}

/** The loser does not look at the files that the winner added. */
function skipPhantomCheck() {
  vi.spyOn(snapshotDiff, "diffSnapshots").mockImplementation(async (...given) => {
    const diff = await diffSnapshots(...given);
    return { ...diff, unprobed: diff.unprobed.filter(({ id }) => given[1].some((old) => old.id === id)) };
  });
}

/** The loser's commit retires the vector that it first read, and not the winner's. */
function supersedeWrongVector() {
  const filesAsRead = new Map<string | undefined, DataFile>();
  vi.spyOn(snapshotDiff, "diffSnapshots").mockImplementation(async (...given) => {
    const diff = await diffSnapshots(...given);
    for (const { id, file } of diff.kept) {
      const read = given[1].find((old) => old.id === id)!.file;
      if (read.vector?.id !== file.vector?.id) filesAsRead.set(file.vector?.id, read);
    }
    return diff;
  });
  const stale = (action: Action) => {
    const { remove } = action;
    const read = remove?.deletionVector && (filesAsRead.get(vectorId(remove.deletionVector)) as DeltaFile);
    return read ? { remove: { ...remove, deletionVector: read.logged.action.deletionVector } } : action;
  };
  vi.spyOn(keepers, "folderKeeper").mockImplementation((storage) => {
    const keeper = folderKeeper(storage);
    return { ...keeper, claim: (entry) => keeper.claim({ ...entry, actions: entry.actions.map(stale) }) };
  });
  vi.spyOn(SnapshotDraft.prototype, "build").mockImplementation(function (this: SnapshotDraft, ...given) {
    const base = this["base"];
    const fileAt = (path: string) => {
      const file = base.fileAt(path);
      const read = filesAsRead.get(file.vector?.id) as IcebergDataFile | undefined;
      return read ? overriding(file, { ownDeletes: read.ownDeletes }) : file;
    };
    return build.call(Object.assign(this, { base: { ...base, fileAt } }), ...given);
  });
}

/** From its second retry on, the loser builds on the files and vectors that it saw at its first. */
function keepStaleBase() {
  const retried = new WeakSet<Candidate>();
  vi.spyOn(snapshotDiff, "diffSnapshots").mockImplementation(async (...given) => {
    const [, before] = given;
    const diff = await diffSnapshots(...given);
    if (!before.some((candidate) => retried.has(candidate))) {
      for (const candidate of diff.kept) retried.add(candidate);
      return diff;
    }
    const kept = diff.kept.map(({ id, file }) => {
      const stale = before.find((old) => old.id === id)!;
      const vector = file.vector && { ...file.vector, cardinality: stale.base?.size ?? 0 };
      return { ...stale, file: overriding(file, { vector }) };
    });
    return { kept, unprobed: [] };
  });
}

/** `txn` is looked up when the write is staged, and never again. */
function skipTxnRecheck() {
  vi.spyOn(Write.prototype, "commit").mockImplementation(function (this: Write) {
    const opened = this["opened"];
    const snapshot = async () => overriding(await opened.store.snapshot(), { txnVersion: () => undefined });
    const store = overriding(opened.store, { snapshot });
    return commit.call(Object.assign(this, { opened: { ...opened, store } }));
  });
}

/** The change files of the first attempt are committed, whatever a repair has changed. */
function keepStaleChangeFiles() {
  vi.spyOn(ChangeFiles.prototype, "update").mockImplementation(async function (this: ChangeFiles, ...given) {
    if (this.files.length === 0 || given[0].length === 0) await update.apply(this, given);
  });
}

/** Updated rows are written without their ids. */
function forgetRowIds() {
  vi.spyOn(newRows, "rowIdColumns").mockImplementation(() => []);
}

interface PlantedBug {
  readonly name: string;
  readonly plant: () => void;
  readonly breaks: Rule;
  readonly onlyIn?: TableFormat;
  /** By default the random ones. */
  readonly planOf?: (seed: number) => Plan;
}

/** Only the named rule counts as a catch, so a plant that merely throws proves nothing. */
export const PLANTED_BUGS: readonly PlantedBug[] = [
  { name: "no phantom check", plant: skipPhantomCheck, breaks: "serial rows" },
  { name: "superseding the wrong vector", plant: supersedeWrongVector, breaks: "one live vector" },
  {
    name: "a stale base on the second retry",
    plant: keepStaleBase,
    breaks: "serial rows",
    planOf: twiceOvertakenPlan,
  },
  { name: "no txn recheck", plant: skipTxnRecheck, breaks: "exactly once" },
  { name: "stale change files", plant: keepStaleChangeFiles, breaks: "serial feed", onlyIn: "delta" },
  { name: "updates that lose their row ids", plant: forgetRowIds, breaks: "row ids", onlyIn: "iceberg" },
];
