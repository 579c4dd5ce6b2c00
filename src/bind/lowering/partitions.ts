// An INSERT's PARTITION, and the overwrite of just those partitions that get rows.
import { quoteName, quoteText } from "../../duckdb/quote.js";
import { strictCast, type TypedValue } from "../../duckdb/strict-cast.js";
import { engineType, NULL_TYPE, TEXT } from "../../duckdb/types.js";
import { InvalidInputError, UnsupportedFeatureError } from "../../errors.js";
import { partitionKeySql } from "../../scan/transforms.js";
import { stageQuery } from "../../sources/staged.js";
import type { Clause, InsertedPartitions, Statement } from "../../sql/tree.js";
import { type PartitionField, partitionText } from "../../table/partitioning.js";
import { type Field, type Leaf, repeatedName, requireNamed } from "../../table/schema.js";
import type { Snapshot } from "../../table/snapshot.js";
import { SOURCE_ROW } from "../../tasks/plan.js";
import type { Workspace } from "../workspace.js";
import { insertedRows } from "./inserted-rows.js";

function pathOf({ path }: Leaf): string {
  return path.map(({ name }) => quoteName(name)).join(".");
}

function splitting(fields: readonly PartitionField[]): PartitionField[] {
  return fields.filter(({ transform }) => transform.kind !== "void");
}

function constantsOf(
  { columns }: InsertedPartitions,
  { schema, partitioning }: Snapshot,
): Map<Field, TypedValue> {
  const twice = repeatedName(columns.map(({ name }) => name));
  if (twice !== undefined)
    throw new InvalidInputError("INVALID_STATEMENT", `PARTITION names "${twice}" twice`);
  const constants = new Map<Field, TypedValue>();
  for (const { name, value, isRespelled } of columns) {
    const column = requireNamed(schema, name, "The table");
    if (
      !partitioning.some(
        ({ source, transform }) => transform.kind === "identity" && source.field.id === column.id,
      )
    )
      throw new InvalidInputError(
        "INVALID_STATEMENT",
        `PARTITION names "${name}", by which the table is not partitioned`,
      );
    if (value === undefined) continue;
    if (isRespelled && column.type.kind === "string")
      throw new UnsupportedFeatureError(
        `PARTITION gives the text column "${name}" the constant ${value ?? ""}, whose text may differ. Write a string`,
      );
    const given = value === null ? { sql: "NULL", type: NULL_TYPE } : { sql: quoteText(value), type: TEXT };
    constants.set(column, {
      sql: strictCast(given, column, { path: [column.name] }),
      type: engineType(column.type),
    });
  }
  return constants;
}

/** Spark would leave their rows, although they lie in a partition that it replaces. */
async function refuseOlderPartitioning(table: Snapshot): Promise<void> {
  const textOf = (fields: readonly PartitionField[]): string =>
    splitting(fields).map(partitionText).sort().join();
  const current = textOf(table.partitioning);
  const { files } = table.format === "iceberg" ? await table.listFiles() : { files: [] };
  const older = files.find((file) => textOf(file.partitionRanges().map(({ field }) => field)) !== current);
  if (!older) return;
  throw new UnsupportedFeatureError(
    `A dynamic overwrite is not supported while files such as ${older.location} have an earlier partitioning. Use REPLACE WHERE`,
  );
}

/** True of the target's rows that lie in the partitions of those in `rows`. */
function inPartitionsOf(rows: string, fields: readonly PartitionField[], alias: string): string {
  // With its schema, the name is not taken for one of the user's.
  const from = `FROM temp.main.${rows}`;
  const keyOf = (prefix: string): string =>
    `[${fields.map((field) => partitionKeySql(field, prefix + pathOf(field.source))).join(", ")}]::VARCHAR`;
  // These only let files be pruned.
  const bounds = fields.flatMap(({ source, transform: { kind } }) => {
    const [own, theirs] = [pathOf(source), `${alias}.${pathOf(source)}`];
    if (kind === "identity") return [`(${theirs} IN (SELECT ${own} ${from}) OR ${theirs} IS NULL)`];
    if (kind === "bucket" || kind === "truncate") return [];
    const end = (name: string, sign: string): string =>
      `(SELECT ${name}(${own}) ${sign} INTERVAL 1 ${kind} ${from})`;
    return [`(${theirs} >= ${end("min", "-")} AND ${theirs} <= ${end("max", "+")} OR ${theirs} IS NULL)`];
  });
  return [...bounds, `${keyOf(`${alias}.`)} IN (SELECT ${keyOf("")} ${from})`].join(" AND ");
}

export async function withPartitions(
  context: Workspace,
  statement: Statement,
  partitions: InsertedPartitions,
  table: Snapshot,
): Promise<Statement> {
  const { session } = context;
  const constants = constantsOf(partitions, table);
  const fields = splitting(table.partitioning);
  const overwrites = statement.operation === "OVERWRITE";
  // Without partitions, Delta replaces all rows in any case, and Iceberg only if there are new ones.
  const isDynamic =
    overwrites && partitions.isDynamic === true && (fields.length > 0 || table.format === "iceberg");
  if (constants.size === 0 && !isDynamic) return statement;
  if (isDynamic) await refuseOlderPartitioning(table);
  const { query, given, label } = await insertedRows(context, statement, table, constants);
  const rows = await session.materialize("inserted", query);
  const source = await stageQuery(
    session,
    `SELECT ${given.map(({ name }) => quoteName(name)).join(", ")} FROM ${rows} ORDER BY ${SOURCE_ROW}`,
    label,
  );
  const alias = quoteName(statement.targetAlias);
  const condition = !isDynamic
    ? [...constants]
        .map(([{ name }, { sql }]) => `${alias}.${quoteName(name)} IS NOT DISTINCT FROM ${sql}`)
        .join(" AND ")
    : fields.length > 0
      ? inPartitionsOf(rows, fields, alias)
      : String((await session.count(rows)) > 0);
  const deletion: Clause = {
    kind: "notMatchedBySource",
    condition,
    isGenerated: true,
    action: { kind: "delete" },
  };
  return {
    ...statement,
    source: { input: { kind: "staged", source }, alias: statement.source?.alias ?? "s" },
    clauses: [...(overwrites ? [deletion] : []), { kind: "notMatched", action: { kind: "byName" } }],
  };
}
