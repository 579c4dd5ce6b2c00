// The flags that several commands share.
import { device } from "../api/option-rules.js";
import type { Table } from "../api/table.js";
import type { ConnectOptions } from "../api/types/opening.js";
import { present } from "../errors.js";
import type { Txn } from "../table/change-set.js";
import { type Progress, progressText } from "../tasks/progress.js";
import type { Arguments, Flag, Flags } from "./arguments.js";
import type { Invocation } from "./command.js";
import { UsageError } from "./failures.js";

export const COMMON_FLAGS: Flags = {
  json: { option: false, help: "Print JSON Lines" },
  "memory-limit": { value: "SIZE", help: "Such as 2GB; past it, work spills to disk" },
  threads: { value: "N", help: "By default one for each core" },
  "temp-dir": { value: "FOLDER", help: "For spilled work and standard input" },
  "cache-size": { value: "SIZE", help: "How much of that may hold parts of remote files" },
  catalog: { value: "NAME", option: false, help: "Tables are named NAMESPACE.TABLE, in this catalog" },
  config: { value: "FILE", help: "Defines catalogs; by default ~/.config/lakemerge/config.json" },
  "allow-moved": { help: "Take a copied Iceberg table's files from its folder" },
  help: { short: "h", option: false, help: "Show this help" },
};

/** For a command that opens tables. */
export const TABLE_FLAGS: Flags = {
  format: { value: "FORMAT", help: "iceberg or delta, for a folder that holds the metadata of both" },
  ...COMMON_FLAGS,
};

/** `operand` is the name of the first. Where that is a table, --format is about it alone, and not about a source. */
export function connectOptions(args: Arguments, operand: string | undefined): ConnectOptions {
  const { format, ...options } = args.options("connect");
  return operand === "[STATEMENT]" ? { ...options, format } : options;
}

/** The table that the first operand names. */
export async function openTable({ args, openLake }: Invocation): Promise<Table> {
  const [catalog, { format }] = [args.text("catalog"), args.options("openTable")];
  const lake = await openLake();
  return catalog === undefined
    ? lake.openTable(args.operand(0), { format })
    : lake.catalog(catalog).openTable(args.operand(0));
}

export const DIALECT_FLAGS: Flags = {
  dialect: { value: "DIALECT", help: "Whose SQL it is: duckdb (the default) or spark" },
};

// Two flags, since a value that happens to hold "=" must never turn into a name.
export const PARAMETER_FLAGS: Flags = {
  ...DIALECT_FLAGS,
  param: { value: "VALUE", option: "params", repeats: true, help: "The next value for ? or $1, $2, ..." },
  "named-param": {
    value: "NAME=VALUE",
    option: "params",
    excludes: "param",
    repeats: true,
    help: "The value for $NAME, or for :NAME in Spark's dialect",
  },
};

export const INDEX_BY_FLAG: Flag = {
  value: "COLUMNS",
  repeats: true,
  help: "Index each new data file by these columns, in place of the PRIMARY KEY; '' for no index",
  read: (args, name) => (args.all(name).join() === "" ? [] : args.columns(name)),
};

export const BRANCH_FLAGS: Flags = {
  branch: { value: "NAME", help: "Iceberg: a branch other than main" },
};

export const DRY_RUN_FLAGS: Flags = { "dry-run": { help: "Show what would change, and write nothing" } };

export const EXECUTOR_FLAGS: Flags = {
  executor: { value: "ADDRESS", help: "Do the work on a Spark cluster, such as sc://host:15002" },
};

export const DEVICE_FLAGS: Flags = {
  device: {
    value: "DEVICE",
    help: "Where keys are matched: auto (the default), cpu or gpu",
    read: (args, name) => args.choice(name, present(device.choices).toSorted()),
  },
  "gpu-memory": { value: "SIZE", help: "How much of the GPU's may hold keys; by default 2GB" },
};

export const DYNAMIC_FLAGS: Flags = {
  "dynamic-partitions": { help: "An overwrite replaces only the partitions that it brings rows for" },
};

export const ORPHAN_FLAGS: Flags = {
  "orphan-grace": {
    value: "DURATION",
    help: "Keep uncommitted and old log files this long; below the table's 3d, only while nobody writes",
  },
};

export const GUARD_FLAGS: Flags = {
  guard: { value: "COLUMN", help: "Leave out a row whose value here is lower than the table's" },
  "soft-delete": { value: "COLUMN", help: "Set this BOOLEAN column in the place of deleting" },
};

export const RETENTION_FLAGS: Flags = {
  retain: { value: "DURATION", help: "Keep the versions of this span, such as 7d, 12h or 0" },
  "retain-versions": { value: "N", help: "Keep the newest N versions" },
};

export const LIMIT_FLAGS: Flags = {
  "max-deleted": { value: "N", help: "Fail rather than delete more than N rows" },
};

export const WRITE_FLAGS: Flags = {
  ...DRY_RUN_FLAGS,
  ...EXECUTOR_FLAGS,
  ...DEVICE_FLAGS,
  "evolve-schema": { help: "Add the source's new columns and fields, and widen types" },
  ...LIMIT_FLAGS,
  "allow-empty": { help: "Let an empty source take the table's rows" },
  mode: { value: "MODE", help: "merge-on-read or copy-on-write; by default the table decides" },
  "on-conflict": { value: "ACTION", help: "repair (the default) or fail, if a writer changes the same rows" },
  txn: {
    value: "APP:VERSION",
    help: "Skip the write if APP has committed VERSION or a later one",
    read: readTxn,
  },
  ...BRANCH_FLAGS,
};

function readTxn(args: Arguments, name: string): Txn {
  const text = args.required(name);
  const [, appId, version] = /^(.+):(\d+)$/s.exec(text) ?? [];
  if (appId === undefined || version === undefined) {
    throw new UsageError(`--txn must have the form APP:VERSION, such as nightly:42, not "${text}".`);
  }
  return { appId, version: BigInt(version) };
}

function progressPrinter({ terminal }: Invocation): (progress: Progress) => void {
  return (progress) => {
    terminal.showProgress(progressText(progress));
  };
}

/** What a call that runs tasks takes from the process, and not from flags. */
export function taskOptions(invocation: Invocation): {
  signal: AbortSignal;
  onProgress: (progress: Progress) => void;
} {
  return { signal: invocation.signal, onProgress: progressPrinter(invocation) };
}
