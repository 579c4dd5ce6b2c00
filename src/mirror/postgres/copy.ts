// Copies one table as an exported snapshot has it.
import { quoteName } from "../../duckdb/quote.js";
import type { Tally } from "../tally.js";
import { type Connection, type Database, stateBehind } from "./connection.js";
import { readCatalog, type SourceTable, tableSql } from "./catalog.js";
import { Spool } from "./spool.js";
import type { TablePlan } from "./table-plan.js";

const NO_SUCH_TABLE = /^(42P01|3F000)$/;

export interface CopySource {
  readonly database: Database;
  /** Outside any transaction, so that it sees the catalog of now. */
  readonly control: Connection;
  /** It must have been exported after the plan was made. */
  readonly snapshot: string;
  readonly tempFolder: string;
}

function shapeOf(table: SourceTable | undefined): string {
  return JSON.stringify(table && [table.oid, table.attributes, table.columns, table.parts, table.keys]);
}

/** False if the table has changed since the plan. One that was rewritten would look empty to the snapshot. */
async function lockAsPlanned(
  connection: Connection,
  control: Connection,
  { name, table }: TablePlan,
): Promise<boolean> {
  try {
    // LOCK itself would need the right to read every column.
    await connection.rows(`SELECT FROM ${tableSql(table)} LIMIT 0`);
  } catch (error) {
    if (NO_SUCH_TABLE.test(stateBehind(error) ?? "")) return false;
    throw error;
  }
  const { tables } = await readCatalog(control, { patterns: [name], excluded: [] });
  return shapeOf(tables.find(({ oid }) => oid === table.oid)) === shapeOf(table);
}

/** Zero if it was never analyzed. */
async function estimatedRows(connection: Connection, { oid, parts }: SourceTable): Promise<number> {
  const oids = [oid, ...parts.map((part) => part.oid)].join();
  const [row] = await connection.rows(
    `SELECT sum(greatest(reltuples, 0))::bigint AS rows FROM pg_catalog.pg_class WHERE relkind = 'r' AND oid IN (${oids})`,
  );
  return Number(row?.rows ?? 0);
}

/**
 * Calls `use` with the table's rows, unless it has changed since the plan. Each table has a transaction of its own, so
 * that the application's DDL waits only while that table is being read.
 */
export async function withCopy(
  { database, control, snapshot, tempFolder }: CopySource,
  plan: TablePlan,
  tally: Tally,
  use: (spool: Spool) => Promise<void>,
): Promise<boolean> {
  const spool = new Spool(tempFolder);
  try {
    const isCopied = await database.using(async (connection) => {
      await connection.rows(
        `BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET TRANSACTION SNAPSHOT '${snapshot}'`,
      );
      if (!(await lockAsPlanned(connection, control, plan))) return false;
      tally.startReading(await estimatedRows(connection, plan.table));
      const columns = plan.fields.map(({ name }) => quoteName(name)).join(", ");
      await connection.copy(`COPY (SELECT ${columns} FROM ${tableSql(plan.table)}) TO STDOUT`, (line) => {
        spool.addLine(line);
        tally.reading++;
      });
      return true;
    });
    spool.finish();
    if (isCopied) await use(spool);
    return isCopied;
  } finally {
    spool.remove();
    tally.endReading();
  }
}
