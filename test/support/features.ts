import type { CreateTableOptions } from "../../src/index.js";

export const MODES = ["merge-on-read", "copy-on-write"] as const;

export interface Features {
  readonly format: CreateTableOptions["format"];
  readonly changeFeed: boolean;
  /** Always true of Iceberg. */
  readonly tracksRows: boolean;
}

export function featureOptions({ format, changeFeed, tracksRows }: Features): CreateTableOptions {
  const properties = format === "delta" && tracksRows ? { "delta.enableRowTracking": "true" } : undefined;
  return { format, changeFeed, properties };
}

/** Otherwise an update reads as a delete and an insert, and rows that are equal cancel. */
export function tellsUpdates({ changeFeed, tracksRows }: Features) {
  return changeFeed || tracksRows;
}
