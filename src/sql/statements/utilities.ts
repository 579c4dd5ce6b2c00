// Maintenance, SHOW, DESCRIBE, USE and SET.
import { UnsupportedFeatureError } from "../../errors.js";
import type { Command, SessionSettings } from "../command.js";
import type { Cursor } from "../cursor.js";
import { wholeNumber } from "../ddl.js";
import { readExpression } from "../fragments.js";
import { readPlainName, readVersion } from "../table-names.js";
import { unmarkTimeTravel } from "../time-travel.js";
import { render } from "../tokens.js";
import { items } from "./parts.js";

/** They steer how Spark shares out work and sizes files, and change no row. */
const TUNING =
  /^spark\.(sql\.(shuffle\.partitions|adaptive\..*|autoBroadcastJoinThreshold|broadcastTimeout|files\.(max|min|open).*)|databricks\.delta\.(optimizeWrite|autoCompact)\..*)$/i;

function whereOf(cursor: Cursor, stop: string): { where?: ReturnType<typeof readExpression> } {
  return cursor.accept("WHERE") ? { where: readExpression(cursor, "a condition", stop) } : {};
}

export function optimize(cursor: Cursor): Command {
  const head = { kind: "optimize", table: readPlainName(cursor), ...whereOf(cursor, "ZORDER") } as const;
  return cursor.accept("ZORDER BY")
    ? { ...head, zorderBy: items(cursor, () => cursor.path("a column").join(".")) }
    : head;
}

export function reorg(cursor: Cursor): Command {
  cursor.expect("TABLE");
  const head = { kind: "optimize", table: readPlainName(cursor), ...whereOf(cursor, "APPLY") } as const;
  cursor.expect("APPLY ( PURGE )");
  return { ...head, purge: true };
}

export function vacuum(cursor: Cursor): Command {
  const table = readPlainName(cursor);
  const hours = cursor.accept("RETAIN") ? wholeNumber(cursor, "RETAIN", 0, 10_000_000) : undefined;
  if (hours !== undefined) cursor.expect("HOURS");
  return {
    kind: "vacuum",
    table,
    retain: hours === undefined ? undefined : `${hours}h`,
    dryRun: cursor.accept("DRY RUN"),
  };
}

export function restore(cursor: Cursor): Command {
  cursor.accept("TABLE");
  const table = readPlainName(cursor);
  cursor.accept("TO");
  const { at, ref } = unmarkTimeTravel(readVersion(cursor, table) ?? table);
  const past = at ?? (ref === undefined ? undefined : { tag: ref });
  if (past) return { kind: "restore", table, at: past, isSpark: cursor.dialect === "spark" };
  throw cursor.unexpected("VERSION AS OF or TIMESTAMP AS OF");
}

export function refresh(cursor: Cursor): Command {
  cursor.expect("TABLE");
  return { kind: "refresh", table: readPlainName(cursor) };
}

/** Every write records its files' statistics, so there is nothing to do. */
export function analyze(cursor: Cursor): Command {
  const command = refresh(cursor);
  cursor.expect("COMPUTE STATISTICS");
  if (cursor.accept("FOR COLUMNS")) cursor.tokensUntil("columns");
  else cursor.acceptAny("NOSCAN", "FOR ALL COLUMNS");
  return command;
}

export function show(cursor: Cursor): Command {
  const what = cursor.expectAny(
    "TABLES",
    "TABLE EXTENDED",
    "NAMESPACES",
    "SCHEMAS",
    "DATABASES",
    "TBLPROPERTIES",
  );
  if (what === "TBLPROPERTIES") return { kind: "describe", what: "properties", table: readPlainName(cursor) };
  const parts = cursor.acceptAny("IN", "FROM") ? cursor.path("a namespace") : [];
  const like = cursor.accept("LIKE") || !cursor.isAtEnd ? cursor.text("a quoted pattern") : undefined;
  return {
    kind: what.startsWith("TABLE") ? "showTables" : "showNamespaces",
    parts,
    like,
    isExtended: what === "TABLE EXTENDED",
  };
}

/** DuckDB itself describes a table or a query that no such word comes before. */
export function seesDescription(cursor: Cursor): boolean {
  const isMarked =
    /^(HISTORY|DETAIL|TABLE|EXTENDED)$/i.test(cursor.peek(1)?.text ?? "") && cursor.peek(2) !== undefined;
  return (cursor.sees("DESCRIBE") || cursor.sees("DESC")) && (cursor.dialect === "spark" || isMarked);
}

export function describe(cursor: Cursor): Command {
  const accept = (word: string): boolean =>
    cursor.peek(1) !== undefined && cursor.peek(1)?.text !== "." && cursor.accept(word);
  if (accept("DETAIL")) return { kind: "describe", what: "detail", table: readPlainName(cursor) };
  if (accept("HISTORY")) {
    const table = readPlainName(cursor);
    return {
      kind: "history",
      table,
      limit: cursor.accept("LIMIT") ? wholeNumber(cursor, "LIMIT", 1, 2 ** 31) : undefined,
    };
  }
  ["TABLE", "EXTENDED"].forEach(accept);
  return { kind: "describe", what: "columns", table: readPlainName(cursor) };
}

export function use(cursor: Cursor): Command {
  const what = cursor.peek(1) && cursor.acceptAny("CATALOG", "NAMESPACE", "SCHEMA", "DATABASE");
  return { kind: "use", isCatalog: what === "CATALOG", parts: cursor.path("a catalog or a namespace") };
}

function settingsOf(key: string, value: string): SessionSettings | undefined {
  if (key === "spark.databricks.delta.commitInfo.userMetadata") return { userMetadata: value };
  const setting = `${key}=${value.toLowerCase()}`;
  if (/^spark\.sql\.sources\.partitionOverwriteMode=(static|dynamic)$/.test(setting))
    return { dynamicPartitions: setting.endsWith("dynamic") };
  if (/^spark\.databricks\.delta\.schema\.autoMerge\.enabled=false$/.test(setting)) return {};
  const isAsWeDo =
    /^spark\.sql\.(ansi\.enabled=true|session\.timeZone=(utc|gmt|etc\/utc|z|\+00:00)|caseSensitive=false|storeAssignmentPolicy=ansi)$/;
  return isAsWeDo.test(setting) || TUNING.test(key) ? {} : undefined;
}

export function set(cursor: Cursor): Command {
  const key = cursor.accept("TIME ZONE")
    ? "spark.sql.session.timeZone"
    : render(cursor.tokensUntil("a setting", "="));
  const isQuoted = !cursor.accept("=");
  const value = isQuoted ? cursor.text("= and a value") : render(cursor.tokensUntil("a value"));
  const settings = settingsOf(key, value);
  if (settings) return { kind: "set", settings };
  const advice = key.includes("autoMerge") ? "; write MERGE WITH SCHEMA EVOLUTION" : "";
  throw new UnsupportedFeatureError(`The setting ${key} = ${value} is not supported${advice}`);
}
