// Delta tables that are driven through the format's own interface, below the API.
import { mkdtemp, readFile, realpath, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { Engine } from "../../src/duckdb/engine.js";
import { parquetCodec } from "../../src/scan/parquet-codec.js";
import { present } from "../../src/errors.js";
import { delta } from "../../src/formats/delta/delta.js";
import { commitLocation } from "../../src/formats/delta/log-files.js";
import { LocalStorage } from "../../src/storage/local.js";
import type { TableDefinition } from "../../src/table/definition.js";
import { systemAmbient } from "../../src/util/ambient.js";
import type { ChangeSet } from "../../src/table/change-set.js";
import type { NewFile } from "../../src/table/files.js";
import { Positions } from "../../src/table/positions.js";
import { type DataType, leavesOf, newField, numberFields, type Schema } from "../../src/table/schema.js";
import type { Snapshot } from "../../src/table/snapshot.js";
import { changes, PLAIN_DEFINITION } from "./change-sets.js";

export { changes };
/** It serves all files of one worker, and ends with it. */
export const engine = await Engine.start({});

export const storage = new LocalStorage();
export const context = { storage, ambient: systemAmbient, parquet: parquetCodec(engine, storage) };
export const INSERT = { operation: "INSERT", changesRows: false, mode: undefined } as const;
export const DELETE = { operation: "DELETE", changesRows: true, mode: undefined } as const;

export function columns(types: Record<string, DataType | string>) {
  const fields = Object.entries(types).map(([name, type]) =>
    newField(name, typeof type === "string" ? ({ kind: type } as DataType) : type),
  );
  return numberFields(fields);
}

export function leafNamed(schema: Schema, name: string) {
  return present(leavesOf(schema).find((leaf) => leaf.path.map((field) => field.name).join(".") === name));
}

/** The change that leaves the named file with just these rows deleted. */
export async function masking(snapshot: Snapshot, path: string, positions: number[]) {
  const file = present((await snapshot.listFiles()).files.find((live) => live.path === path));
  return {
    file,
    recordCount: 10,
    deleted: Positions.of(positions),
    deletedBefore: file.vector?.cardinality ?? 0,
    copies: [],
  };
}

export async function livePaths(snapshot: Snapshot) {
  return (await snapshot.listFiles()).files.map((file) => file.path).sort();
}

interface TableOptions extends Partial<Omit<TableDefinition, "properties">> {
  properties?: Record<string, string>;
  partitionBy?: string[];
  nowMs?: () => number;
}

export async function deltaTable({ properties = {}, partitionBy = [], nowMs, ...given }: TableOptions = {}) {
  const root = await realpath(await mkdtemp(join(tmpdir(), "lakemerge-delta-")));
  onTestFinished(() => rm(root, { recursive: true, force: true }));
  const schema = given.schema ?? columns({ id: "long", name: "string" });
  const timed = { ...context, ambient: { ...systemAmbient, ...(nowMs && { nowMs }) } };
  const create = () =>
    delta.create(timed, root, {
      schema,
      partitioning: partitionBy.map((name) => ({
        source: leafNamed(schema, name),
        transform: { kind: "identity" },
      })),
      properties: new Map(Object.entries(properties)),
      ...PLAIN_DEFINITION,
      ...given,
    });
  await create();
  const store = delta.open(timed, root);
  const entry = (version: number) => commitLocation(root, version);
  const newFile = (name: string, more: Partial<NewFile> = {}): NewFile => ({
    location: `${root}/${name}`,
    sizeBytes: 100,
    recordCount: 10,
    partition: [],
    metrics: new Map(),
    ...more,
  });
  const commit = async (given: Partial<ChangeSet>) => (await store.snapshot()).commit(changes(given));
  const actions = async (version: number) =>
    (await readFile(entry(version), "utf8"))
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line) as Record<string, Record<string, unknown> | undefined>);
  return {
    root,
    store,
    create,
    entry,
    newFile,
    commit,
    actions,
    /** The actions of one kind in a log entry. */
    logged: async (version: number, kind: string) =>
      (await actions(version)).flatMap(({ [kind]: action }) => (action ? [action] : [])),
    append: (name: string, more?: Partial<NewFile>) => commit({ added: [newFile(name, more)] }),
    reopen: () => delta.open(timed, root),
    /** Commits as another engine would. */
    write: (version: number, ...written: object[]) =>
      writeFile(entry(version), written.map((action) => JSON.stringify(action)).join("\n")),
  };
}

export function foreignAdd(path: string, more: object = {}) {
  return { add: { path, partitionValues: {}, size: 1, modificationTime: 0, dataChange: true, ...more } };
}
