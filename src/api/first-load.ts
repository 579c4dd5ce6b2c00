// Creating a table and loading it are two commits. A property that the first sets and the second removes tells a
// load that was cut off from a table that is meant to be empty.
import { createHash } from "node:crypto";
import { sqlType } from "../duckdb/types.js";
import { InvalidInputError, LakemergeError } from "../errors.js";
import { insertStatement } from "../sql/shapes.js";
import type { Input, Statement } from "../sql/tree.js";
import type { Schema } from "../table/schema.js";
import type { Snapshot, TableStore } from "../table/snapshot.js";

export const PENDING_LOAD = "lakemerge.pending-load";

/** The property's value. A format may store a type as another, so the table's own schema cannot be compared. */
export function columnsDigest(schema: Schema): string {
  const text = sqlType({ kind: "struct", fields: schema });
  return createHash("sha256").update(text).digest("hex").slice(0, 16);
}

export function isLoaded({ properties }: Snapshot): boolean {
  return !properties.has(PENDING_LOAD);
}

export function loadStatement(input: Input): Statement {
  return { ...insertStatement(input, { kind: "star" }), unsetsProperty: PENDING_LOAD };
}

async function hasEverHadRows(store: TableStore, newest: Snapshot): Promise<boolean> {
  try {
    for (let { version } = newest; version > 0; version--) {
      const snapshot = version === newest.version ? newest : await store.snapshot({ version });
      const { total } = await snapshot.listFiles((summaries) => Promise.resolve(summaries.map(() => false)));
      if (total > 0) return true;
    }
    return false;
  } catch (error) {
    if (!(error instanceof LakemergeError) || error.code !== "VERSION_NOT_FOUND") throw error;
    throw new InvalidInputError(
      "TABLE_EXISTS",
      `The table at ${store.name ?? store.location} is empty. Its first load never finished, and its history no longer shows whether it was used since. ` +
        `Append the rows if it needs them, and unset its property ${PENDING_LOAD}`,
    );
  }
}

/** The `columnsDigest` of the load that the table still waits for, unless somebody has put the table to use without it. */
export async function awaitedLoad(store: TableStore): Promise<string | undefined> {
  const snapshot = await store.snapshot();
  return isLoaded(snapshot) || (await hasEverHadRows(store, snapshot))
    ? undefined
    : snapshot.properties.get(PENDING_LOAD);
}

/** Other columns would be left out or rounded, where a new table would have had room for them. */
export function checkSameLoad({ name, location }: TableStore, awaited: string, schema: Schema): void {
  if (awaited === columnsDigest(schema)) return;
  throw new InvalidInputError(
    "TABLE_EXISTS",
    `The table at ${name ?? location} is empty, since its first load has not finished, and it was made for other columns than these. ` +
      "Drop the table and create it again, or append the rows to it",
  );
}
