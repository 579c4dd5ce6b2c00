// All that must hold of a raced table's newest commit, given the ids of the rows that it was to change.
import { join } from "node:path";
import { expect } from "vitest";
import type { WriteResult } from "../../src/index.js";
import { type Changed, Lines } from "./effects.js";
import type { RacedTable } from "./races.js";
import { isContentFile, usedLocations } from "./raw-metadata.js";
import { storedFeed, type StoredRow } from "./stored-rows.js";
import { collect, countsOf } from "./tables.js";

export interface DueCommit {
  readonly inserted?: readonly number[];
  readonly updated?: readonly number[];
  readonly deleted?: readonly number[];
  /** Every row afterwards as `id=v`, in order. */
  readonly values: string;
}

const lines = new Lines<StoredRow>(["id", "p", "v"]);

function rowFinder(rows: readonly StoredRow[]) {
  const byId = new Map(rows.map((row) => [row.id, row]));
  return (id: number) => byId.get(id) ?? expect.unreachable(`There is no row ${id}`);
}

/** Checks rows, counts, row ids, the feed and the folder. Returns the version as it is stored. */
export async function auditCommit(table: RacedTable, result: WriteResult, due: DueCommit) {
  const { inserted = [], updated = [], deleted = [] } = due;
  const versions = await table.stored();
  const [before, after] = [versions.at(-2)!, versions.at(-1)!];
  const inOrder = after.rows.toSorted((a, b) => a.id - b.id);
  expect(inOrder.map(({ id, v }) => `${id}=${v}`).join(" ")).toBe(due.values);
  expect(result.version).toBe(after.number);
  expect(countsOf(result)).toEqual({
    inserted: inserted.length,
    updated: updated.length,
    deleted: deleted.length,
  });

  const [old, current] = [rowFinder(before.rows), rowFinder(after.rows)];
  const effects = {
    inserted: inserted.map(current),
    updated: updated.map((id) => [old(id), current(id)] as const),
    deleted: deleted.map(old),
  };
  if (after.lineage) {
    const usedIds = new Set(versions.slice(0, -1).flatMap(({ rows }) => rows.map(({ rowId }) => rowId)));
    expect(lines.lineage(after.rows, usedIds)).toEqual(lines.dueLineage(before.rows, effects, after.number));
  }

  const feed = await collect(table.table.changes({ from: result.version }));
  expect(lines.feed(feed as unknown as Changed<StoredRow>[])).toEqual(lines.dueFeed(effects));
  if ((await table.table.describe()).properties["delta.enableChangeDataFeed"] === "true")
    expect(lines.feed(storedFeed(before, after))).toEqual(lines.dueFeed(effects));

  const present = (await table.files()).filter(isContentFile).map((name) => join(table.folder, name));
  expect(new Set(present)).toEqual(usedLocations(versions));
  return after;
}
