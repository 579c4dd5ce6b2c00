import type { Sql } from "../sql/sql.js";
import type { Dialect } from "../sql/tokens.js";
import type { Offsets, OffsetsUpdate } from "../table/change-set.js";
import type { Schema } from "../table/schema.js";
import type { Snapshot } from "../table/snapshot.js";
import type { Duration } from "../util/durations.js";
import type { WriteSettings } from "../write/request.js";
import type { DecoderSettings, StreamRow } from "./event-rows.js";
import type { EventOptions, StreamResult } from "./types.js";

export type WriteTotals = Pick<
  StreamResult,
  "version" | "inserted" | "updated" | "deleted" | "ignoredColumns" | "device" | "deviceReason"
>;

export interface KeptVersions {
  readonly retain?: Duration;
  readonly retainVersions?: number;
}

export interface StreamSettings
  extends EventOptions, DecoderSettings, KeptVersions, Pick<WriteSettings, "mode" | "device"> {
  readonly deleteWhen?: string | Sql;
  readonly dialect?: Dialect;
  readonly partial?: boolean;
  /** Whether old versions expire by the table's own retention, or by the default one. */
  readonly vacuums?: boolean;
  /** The only fields that are stored. */
  readonly only?: readonly string[];
  readonly params?: readonly unknown[] | Readonly<Record<string, unknown>>;
}

/** The table, as a stream uses it. */
export interface StreamTarget {
  snapshot(): Promise<Snapshot>;
  /** What it returns throws for a row that is a bad event. */
  rowCheck(schema: Schema): (row: object) => void;
  /** It is skipped unless the table has the `expected` offsets. */
  write(
    rows: readonly StreamRow[],
    schema: Schema,
    offsets: (OffsetsUpdate & { readonly expected: Offsets }) | undefined,
  ): Promise<WriteTotals & { readonly skipped: boolean }>;
  /** Fails as `write` would, and stores no row. */
  dryRun(rows: readonly StreamRow[], schema: Schema): Promise<unknown>;
  compact(signal: AbortSignal | undefined): Promise<unknown>;
  vacuum(
    options: KeptVersions & { readonly orphanGrace?: Duration; readonly signal?: AbortSignal },
  ): Promise<unknown>;
  nowMs(): number;
}
