// The other engines. Their rows come in the same JavaScript forms as lakemerge's.
import { inject } from "vitest";
import type { Row } from "../../src/index.js";
import { PeerProcess } from "./peer-process.js";

let running: PeerProcess | undefined;

export function request(operation: string, args: object): Promise<Row[]> {
  running ??= new PeerProcess(inject("installation"), inject("warehouse"));
  return running.request(operation, args);
}

export function spark(statement: string): Promise<Row[]> {
  return request("spark", { statement });
}

export interface BuiltColumn {
  readonly name: string;
  readonly type: string;
  readonly generatedAs?: string;
  /** The numbers are text, since JSON has no 64-bit integers. */
  readonly identity?: { readonly always: boolean; readonly start: string; readonly step: string };
  readonly invariant?: string;
}

/** Through Delta's table builder, for the columns that Spark's SQL cannot define. */
export async function buildDeltaTableInSpark(
  location: string,
  columns: readonly BuiltColumn[],
  partitionBy: readonly string[],
  properties: Readonly<Record<string, string>>,
): Promise<void> {
  await request("sparkBuildDeltaTable", { location, columns, partition_by: partitionBy, properties });
}

/** Through Iceberg's Java API, since Spark's SQL makes none. `keys` is a query; `partition` reads `region=odd`. */
export async function addEqualityDeletes(table: string, keys: string, partition?: string): Promise<void> {
  await request("sparkAddEqualityDeletes", { table, keys, partition });
}

/** Spark keeps a Delta table's state between statements. This makes it read the log anew. */
export async function clearSparkLogCache(): Promise<void> {
  await request("sparkClearLogCache", {});
}

export function readWithDeltaRs(location: string, where?: string): Promise<Row[]> {
  return request("deltaRs", { location, where });
}

export function readWithPyIceberg(location: string, where?: string): Promise<Row[]> {
  return request("pyIceberg", { location, where });
}

/** Reads the Iceberg table in `folder`, which records another location. */
export function readMovedWithPyIceberg(folder: string, metadata: string): Promise<Row[]> {
  return request("pyIcebergMoved", { folder, metadata });
}

/** Likewise. `lostHost` is put before the paths in its manifests. */
export function readMovedWithSpark(folder: string, metadata: string, lostHost?: string): Promise<Row[]> {
  return request("sparkMoved", { folder, metadata, lost_host: lostHost });
}

/** The distinct codecs of a Parquet file's columns, as Arrow names them. */
export async function parquetCodecs(location: string): Promise<unknown[]> {
  return [...new Set((await request("parquetCodecs", { location })).map((row) => row.codec))];
}
