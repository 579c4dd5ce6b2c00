// What a decoder of events is given, and what it makes.
import type { Field } from "../table/schema.js";

/** What a stream's events are. */
export interface EventFormatOptions {
  /** By default each event is a row. */
  readonly eventFormat?: "rows" | "debezium";
  /** Debezium: by column, a path in the envelope to fill it from, such as `{ lsn: "source.lsn" }`. */
  readonly envelopeColumns?: Readonly<Record<string, string>>;
  /** Debezium's `unavailable.value.placeholder`, if it is not the default. A field that holds it keeps the table's value. */
  readonly unavailableValue?: string;
  /** Debezium: what becomes of a NULL over a long value of a type that has no placeholder. By default `"refuse"`. */
  readonly toastedNulls?: "refuse" | "keep" | "store";
  /** Debezium without schemas: by column, what its times and timestamps count. */
  readonly epochUnits?: Readonly<Record<string, "ms" | "us" | "ns">>;
  /** Debezium: whether the digits of a second that a column cannot hold are dropped. By default they make a bad event. */
  readonly truncateNanos?: boolean;
}

export interface DecoderSettings extends EventFormatOptions {
  readonly key?: readonly string[];
  readonly deleteWhen?: unknown;
  readonly guard?: string;
  readonly softDelete?: string;
  readonly exclude?: readonly string[];
  readonly evolveSchema?: boolean;
  /** A mirror rounds no value, and makes no column that Spark cannot read. */
  readonly isMirror?: boolean;
  /** Whether rows are only added, and no key is matched. */
  readonly appends?: boolean;
}

export interface StreamRow {
  readonly row: object;
  /** Whether it is parsed JSON, whose numbers have kept their spelling. */
  readonly isJson: boolean;
  /** The fields that are left out, so as to keep their values. */
  readonly unavailable?: readonly string[];
  /** The columns that are left out, since their NULL may stand for an unavailable value. */
  readonly doubtedNulls?: readonly string[];
  /** Whether it is a delete that has no value for the guard. */
  readonly isUnguarded?: boolean;
  /** Those that the event's schema has, and the table is to get. */
  readonly newColumns?: readonly Field[];
}
