import type { PartitionField } from "./partitioning.js";
import type { Field, Schema } from "./schema.js";

/** A condition in Spark SQL that must be true of every row: NULL fails it too. */
export interface Check {
  readonly name: string;
  readonly expression: string;
}

/** What a new table is to be. */
export interface TableDefinition {
  readonly schema: Schema;
  readonly partitioning: readonly PartitionField[];
  readonly properties: ReadonlyMap<string, string>;
  readonly formatVersion: number | undefined;
  readonly changeFeed: boolean;
  readonly key: readonly string[];
  /** By default the key. */
  readonly indexBy?: readonly string[];
  readonly checks: readonly Check[];
  /** The paths of the fields by which other engines are to cluster the rows. */
  readonly clusterBy: readonly (readonly Field[])[];
}
