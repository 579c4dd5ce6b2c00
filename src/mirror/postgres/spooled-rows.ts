// Turns spooled rows into a statement's source, and into the statement that applies them.
import { quoteName, quotePaths } from "../../duckdb/quote.js";
import type { Session } from "../../duckdb/session.js";
import { engineType } from "../../duckdb/types.js";
import { present } from "../../errors.js";
import { givenColumnName, type StagedSource } from "../../sources/staged.js";
import { insertStatement } from "../../sql/shapes.js";
import type { Input, Statement, UpsertRule } from "../../sql/tree.js";
import { DELETES } from "../../streaming/debezium/debezium.js";
import { type Field, newField } from "../../table/schema.js";
import { DELETED_FLAG } from "../definitions.js";
import { valueSql } from "./column-types.js";
import { KIND, withMovedValues } from "./moved-values.js";
import type { Spool } from "./spool.js";
import type { TablePlan } from "./table-plan.js";

/** With longer lines, DuckDB's threads may not find where one starts. */
const USUAL_LINE_BYTES = 250_000;
const BUFFER_BYTES = 32e6;

/** A spool, and which of the source's columns each of its fields is. */
export interface MappedSpool {
  readonly spool: Spool;
  readonly numbers: readonly number[];
  /** Whether a TRUNCATE came after its rows. */
  readonly isTruncated?: boolean;
}

function storedColumns({ columns }: TablePlan): { number: number; field: Field }[] {
  return columns.flatMap(({ number, field }) => (field ? { number, field } : []));
}

/** Its columns are `mark`, and then `f0`, `f1`, … as text. */
export function fileSql({ path, rows, longestLine }: Spool, fields: number): string {
  const names = ["mark", ...Array.from({ length: fields }, (_, place) => `f${place}`)];
  if (rows === 0) return `(SELECT ${names.map((name) => `NULL::VARCHAR AS ${name}`).join(", ")} WHERE false)`;
  const room =
    longestLine < USUAL_LINE_BYTES
      ? ""
      : `, parallel = false, max_line_size = ${longestLine + 1}, buffer_size = ${2 * longestLine + BUFFER_BYTES}`;
  return String.raw`read_csv(${quotePaths([path])}, auto_detect = false, header = false, delim = '${"\t"}', quote = '', escape = '',
    new_line = '\n', nullstr = '\N', hive_partitioning = false, columns = {${names.map((name) => `${name}: 'VARCHAR'`).join(", ")}}${room})`;
}

function valuesSql({ name, fields }: TablePlan): string[] {
  return fields.map((field, index) => `${valueSql(`f${index}`, field.type, name, field.name)} AS c${index}`);
}

function staged(table: string, fields: readonly Field[], lacking: readonly number[] = []): StagedSource {
  const columns = fields.map(({ name, type }, index) => ({
    name,
    type: engineType(type),
    wasText: true,
    givenColumn: lacking.includes(index) ? givenColumnName(index) : undefined,
  }));
  return { table, columns, label: "the source table" };
}

function flagField(name: string): Field {
  return newField(name, { kind: "boolean" });
}

/** A query for a copy's rows, whose columns are `c0`, `c1`, … */
export function copiedRowsSql(plan: TablePlan, spool: Spool): string {
  return `SELECT ${valuesSql(plan).join(", ")} FROM ${fileSql(spool, plan.fields.length)}`;
}

export function copiedRows(plan: TablePlan, spool: Spool): Input {
  const isSoft = plan.settings.mode === "soft-delete";
  const read = async (session: Session): Promise<StagedSource> => {
    const rows = `SELECT *${isSoft ? `, false AS c${plan.fields.length}` : ""} FROM (${copiedRowsSql(plan, spool)})`;
    // An insert reads it once, so a view spares it a second copy.
    const view = session.uniqueName("copied");
    await session.run(
      `CREATE TEMP VIEW ${view} AS SELECT *, row_number() OVER () - 1 AS rowid FROM (${rows})`,
    );
    const table = isSoft ? await session.materialize("copied", rows) : view;
    return staged(table, isSoft ? [...plan.fields, flagField(DELETED_FLAG)] : plan.fields);
  };
  return { kind: "deferred", read };
}

export function upsertStatement(
  { key, settings }: TablePlan,
  input: Input,
  replacesAll: boolean,
  own: Partial<UpsertRule> = {},
): Statement {
  const isSoft = settings.mode === "soft-delete";
  const missing = isSoft
    ? { deleteMissing: `t.${quoteName(DELETED_FLAG)} IS NOT TRUE`, missingFlag: DELETED_FLAG }
    : { deleteMissing: "true" };
  const upsert = {
    key,
    orderBy: [],
    lastWins: true,
    isPartial: false,
    exclude: [],
    ...(replacesAll && missing),
    ...own,
  };
  return { operation: "MERGE", targetAlias: "t", source: { input, alias: "s" }, clauses: [], upsert };
}

/** All the spools in their order, each with the table's columns. One that was added later is NULL in the earlier rows. */
function unionSql(plan: TablePlan, spools: readonly MappedSpool[], lacking: readonly number[]): string {
  const selects = spools.map(({ spool, numbers, isTruncated = false }) => {
    const places = storedColumns(plan).map(({ number }) => numbers.indexOf(number));
    const fields = places.map((place, index) => `${place < 0 ? "NULL::VARCHAR" : `f${place}`} AS f${index}`);
    const given = lacking.map(
      (index) =>
        `mark <> 'd' AND NOT contains(mark, ',${present(places[index])},') AS ${givenColumnName(index)}`,
    );
    return `SELECT ${[...fields, ...given].join(", ")}, mark, mark = 'd' OR ${isTruncated} AS is_gone FROM ${fileSql(spool, numbers.length)} file`;
  });
  return selects.join(" UNION ALL ");
}

/** A query with the columns `c0`, `c1`, …, for every row that the changes name. */
export function changedRowsSql(plan: TablePlan, spools: readonly MappedSpool[]): string {
  return `SELECT ${valuesSql(plan).join(", ")} FROM (${unionSql(plan, spools, [])})`;
}

/** There must be a spool, if only an empty one. */
export function changesStatement(
  plan: TablePlan,
  spools: readonly MappedSpool[],
  truncates: boolean,
): Statement {
  const { fields, key, settings } = plan;
  const [isSoft, appends] = [settings.mode === "soft-delete", settings.mode === "append"];
  const hasDeletes = spools.some(({ spool }) => spool.hasDeletes);
  const unchanged = storedColumns(plan).flatMap(({ number }, index) =>
    spools.some(({ spool, numbers }) => spool.unchanged.has(numbers.indexOf(number))) ? index : [],
  );
  // A soft delete is an update that gives only the flag, so the row keeps its last values.
  const lacking =
    isSoft && hasDeletes ? fields.flatMap(({ name }, index) => (key.includes(name) ? [] : index)) : unchanged;
  const flags = isSoft ? [flagField(DELETED_FLAG)] : hasDeletes ? [flagField(DELETES)] : [];
  const moves = unchanged.length > 0 && spools.some(({ spool }) => spool.movesUnchanged);
  const columns = [
    ...valuesSql(plan),
    ...flags.map(() => `is_gone AS c${fields.length}`),
    ...lacking.map(givenColumnName),
    ...(moves ? [`mark[1] AS ${KIND}`] : []),
  ];
  const input: Input = {
    kind: "deferred",
    async read(session, stage) {
      const table = await session.materialize(
        "changes",
        `SELECT ${columns.join(", ")} FROM (${unionSql(plan, spools, lacking)})`,
      );
      const filled = moves ? await withMovedValues({ session, stage }, table, plan, unchanged) : table;
      return staged(filled, [...fields, ...flags], lacking);
    },
  };
  if (appends) return insertStatement(input, { kind: "star" });
  return upsertStatement(plan, input, truncates, {
    isPartial: lacking.length > 0,
    mustKeep: unchanged.map((index) => present(fields[index]).name),
    ...(hasDeletes && !isSoft && { deleteWhen: `s.${quoteName(DELETES)}`, exclude: [DELETES] }),
  });
}
