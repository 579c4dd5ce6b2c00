// The public options and results of a mirror.
import type { TableFormat } from "../table/snapshot.js";
import type { Duration } from "../util/durations.js";

/** `"append"` stores only inserts. `"soft-delete"` keeps a deleted row, and sets its column `_deleted`. */
export type MirrorMode = "upsert" | "append" | "soft-delete";

/** For the source tables or topics that one pattern matches. */
export interface MirrorTableOptions {
  /** By default the source's own. */
  readonly key?: readonly string[];
  /** The only columns that are stored. */
  readonly columns?: readonly string[];
  /** Columns that are never stored. */
  readonly exclude?: readonly string[];
  /** PostgreSQL: columns that are stored as text, since they hold values such as `infinity`. */
  readonly asText?: readonly string[];
  /** Definitions of columns. Kafka's types are otherwise inferred. PostgreSQL takes only a `DECIMAL` for a bare `numeric`. */
  readonly schema?: string;
  /** For a table that the mirror creates, as are `properties`. */
  readonly partitionBy?: readonly string[];
  readonly properties?: Readonly<Record<string, string>>;
  readonly mode?: MirrorMode;
  /** The table's own folder, or `namespace.table`. */
  readonly into?: string;
}

/** What is mirrored, and where to. A config file can hold it under `mirrors`. */
export interface MirrorJob {
  /** `postgresql://user@host/database` or `kafka://host:9092`. */
  readonly source?: string;
  /** In the place of one in `source`. */
  readonly password?: string;
  /** PostgreSQL: patterns such as `public.*`. By default all tables. */
  readonly tables?: readonly string[];
  /** Kafka: names, or patterns such as `shop.*`. */
  readonly topics?: readonly string[];
  /** Patterns of tables or topics that are left out. */
  readonly except?: readonly string[];
  /** A folder or, with `catalog`, a namespace. */
  readonly into?: string;
  /** Needed for a folder. */
  readonly format?: TableFormat;
  readonly catalog?: string;
  /** Of the slot, the publications and the offsets. By default it follows from `source` and `into`. */
  readonly name?: string;
  /** By default `"upsert"`. */
  readonly mode?: MirrorMode;
  /** For every table. By default the source's own. */
  readonly key?: readonly string[];
  /** What becomes of a table without a key. By default `"refuse"`. */
  readonly keyless?: "refuse" | "append";
  /** By pattern. A later pattern's options win. */
  readonly perTable?: Readonly<Record<string, MirrorTableOptions>>;
  /** Kafka: by default `"rows"`. */
  readonly eventFormat?: "rows" | "debezium";
  /** Debezium: what becomes of a NULL over a long value of a type that has no placeholder. By default `"refuse"`. */
  readonly toastedNulls?: "refuse" | "keep" | "store";
  /** Kafka: the URL of a registry with Confluent's API, for Avro. */
  readonly schemaRegistry?: string;
  /** Kafka: a local folder with a file of bad records for each topic. Without it, a bad record stops the job. */
  readonly deadLetter?: string;
  /** The time between commits while changes keep coming. By default `"5s"`. */
  readonly batchTime?: Duration;
  /** How long the tables that it creates keep old versions. By default `"1h"`. */
  readonly retain?: Duration;
  /** PostgreSQL: it warns once the slot holds back this much log. By default `"1GB"`. */
  readonly slotWarning?: string;
  /** Where to serve `/metrics` and `/health`: a port on loopback, or `host:port`. */
  readonly metrics?: string;
}

/** A job, and what to do with it. */
export interface MirrorOptions extends MirrorJob {
  /** A job of the config file. The other options win over its own. */
  readonly job?: string;
  /** Returns once it has what the source had committed at the start. */
  readonly once?: boolean;
  /** Changes nothing, and returns in `problems` what keeps the job from running. */
  readonly check?: boolean;
  /** PostgreSQL: changes no table, and returns in `problems` those that differ from their source. */
  readonly verify?: boolean;
  /** PostgreSQL: removes the slot and the publications. The lake's tables stay. */
  readonly drop?: boolean;
  /** PostgreSQL: patterns of tables whose rows are replaced by a new copy as the job starts. */
  readonly recopy?: readonly string[];
  /** Kafka: goes on although records have aged out of a topic unread. */
  readonly skipExpired?: boolean;
  /** Ends the job without an error, unless it has `once`. */
  readonly signal?: AbortSignal;
  /** Called each second. */
  readonly onStatus?: (status: MirrorStatus) => unknown;
  /** By default a warning of the process. */
  readonly onWarning?: (warning: MirrorWarning) => unknown;
}

/** What a mirror reports without stopping. `code` is stable; the message is for people. */
export interface MirrorWarning {
  readonly code:
    | "RECONNECTING"
    | "STANDING_BY"
    | "SLOT_BEHIND"
    | "COPYING_AGAIN"
    | "TABLE_LEFT_OUT"
    | "STILL_APPENDING"
    | "AWAITING_TRANSACTIONS"
    | "RECORDS_SKIPPED"
    | "TYPES_GUESSED"
    | "NUMBERS_AS_TEXT"
    | "REPLAY_UNCHECKED"
    | "METADATA_GROWING"
    | "UPKEEP_FAILED";
  readonly message: string;
}

/** The number of some rows, and the sum of their hashes. */
export interface MirrorChecksum {
  readonly rows: number;
  readonly sum: string;
}

/** One table of a mirror. The counts are since the call began. */
export interface MirrorTableStatus {
  /** `schema.table`, or the topic. */
  readonly source: string;
  /** Its folder, or `catalog.namespace.table`. */
  readonly table: string;
  readonly state: "waiting" | "copying" | "following" | "comparing";
  /** The rows that were copied, and the changes that were committed. */
  readonly rows: number;
  readonly inserted: number;
  readonly updated: number;
  readonly deleted: number;
  /** Records that went to the dead letters. */
  readonly rejected: number;
  /** Of `rows`, over the last half minute. */
  readonly rowsPerSecond: number;
  /** The age of the oldest change that the table may lack. */
  readonly lagSeconds: number;
  /** While a table is read whole: its rows by the server's estimate, and the time that reading the rest will take. */
  readonly reading?: { readonly total: number; readonly secondsLeft: number };
  /** With `verify`. */
  readonly checksums?: {
    readonly source: MirrorChecksum;
    readonly table: MirrorChecksum;
    /** Of a table that appends: its rows that the source no longer has, which `table` leaves out. */
    readonly surplusRows?: number;
  };
}

/** How a mirror stands. */
export interface MirrorStatus {
  readonly name: string;
  /** `"standby"` while another copy of the job has the slot. */
  readonly state: "starting" | "running" | "standby" | "reconnecting";
  /** PostgreSQL: the bytes of log that the slot holds back. */
  readonly slotBytes?: number;
  readonly tables: readonly MirrorTableStatus[];
}

/** How a mirror stood at its end. */
export interface MirrorResult extends MirrorStatus {
  /** What `check` or `verify` has found. Empty if all is well. */
  readonly problems: readonly string[];
  /** The last of each code. */
  readonly warnings: readonly MirrorWarning[];
}
