// Decides how each source table is mirrored: its key, its mode and its columns. Or why it cannot be.
import { quoteName } from "../../duckdb/quote.js";
import { parseColumns } from "../../sql/ddl.js";
import {
  type DataType,
  type Field,
  isFloating,
  isPrimitive,
  newField,
  repeatedName,
} from "../../table/schema.js";
import type { TableFormat } from "../../table/snapshot.js";
import { DELETED_FLAG, storableFields } from "../definitions.js";
import type { Job, TableSettings } from "../job.js";
import { isLiteral, matches, matchesAny } from "../patterns.js";
import { type Catalog, type SourceColumn, sourceName, type SourceTable } from "./catalog.js";
import { isUnboundedNumber, lakeTypeOf, spellingsOf } from "./column-types.js";
import { publicationOf } from "./publication-names.js";

export interface PlannedColumn extends SourceColumn {
  readonly spellings: readonly string[];
  /** Undefined if it is left out. */
  readonly field: Field | undefined;
}

export interface TablePlan {
  readonly name: string;
  readonly table: SourceTable;
  readonly settings: TableSettings;
  /** Those that the log has, which are all but the generated ones. */
  readonly columns: readonly PlannedColumn[];
  /** The stored ones. */
  readonly fields: readonly Field[];
  /** Empty if it appends. */
  readonly key: readonly string[];
  /** Whether it has a key now, and goes on appending as it began to without one. */
  readonly hasUnusedKey: boolean;
  /** The columns of numbers that are stored as text, although nobody asked for that. */
  readonly numbersAsText: readonly string[];
}

export interface Plans {
  readonly plans: readonly TablePlan[];
  /** By table: why it cannot be mirrored. */
  readonly refusals: ReadonlyMap<string, string>;
}

class Refusal extends Error {}

const APPEND_ADVICE = "or have only its inserts appended (--keyless append), or leave it out (--except)";

function isSameSet(left: readonly string[], right: readonly string[]): boolean {
  return left.length === right.length && left.every((name) => right.includes(name));
}

/** Undefined if it has none. A key must be unique at every moment, and be in the log for each changed row. */
function keyOf(table: SourceTable, given: readonly string[] | undefined): readonly string[] | undefined {
  const { oid, keys, parts, columns, isPartitioned } = table;
  const identity = isPartitioned ? null : parts.find((part) => part.oid === oid)?.identity;
  const primary = keys.find(({ isPrimary }) => isPrimary)?.columns;
  const key = given ?? (typeof identity === "object" ? identity : null) ?? primary;
  if (!key) return undefined;
  const isRequired = (name: string): boolean => columns.some((own) => own.name === name && own.isRequired);
  if (!keys.some((own) => isSameSet(own.columns, key)) || !key.every(isRequired))
    throw new Refusal(
      `has no unique index, not deferrable, on the NOT NULL columns ${key.join(", ")}, which were given as its key`,
    );
  // A partition that is made later has the default identity.
  if (isPartitioned && !isSameSet(primary ?? [], key))
    throw new Refusal("is partitioned, so its key must be its primary key");
  const lacking = parts.find(
    ({ file, identity: own }) => file !== 0 && own !== "all" && !isSameSet(own ?? [], key),
  );
  if (lacking)
    throw new Refusal(
      `does not log its key with each change. Run ALTER TABLE ${lacking.name} REPLICA IDENTITY ${isSameSet(primary ?? [], key) ? "DEFAULT" : "FULL"}`,
    );
  return key;
}

/** A misspelled or renamed column would otherwise be stored against the user's will. */
function checkNamedColumns({ perTable }: Job, table: SourceTable): void {
  for (const [pattern, { columns = [], exclude = [], asText = [] }] of perTable) {
    if (!isLiteral(pattern) || pattern !== sourceName(table)) continue;
    const unknown = [...columns, ...exclude, ...asText].find(
      (name) => !table.columns.some((own) => own.name === name),
    );
    if (unknown !== undefined) throw new Refusal(`has no column "${unknown}", which the job names`);
  }
}

function checkColumns(table: SourceTable, stored: readonly SourceColumn[], { mode }: TableSettings): void {
  const generated = stored.find(({ isGenerated }) => isGenerated);
  if (generated)
    throw new Refusal(
      `has the generated column "${generated.name}", which the log lacks. Leave it out (--exclude ${sourceName(table)}.${generated.name})`,
    );
  if (stored.length === 0) throw new Refusal("has no column to store");
  const names = [...stored.map(({ name }) => name), ...(mode === "soft-delete" ? [DELETED_FLAG] : [])];
  const repeated = repeatedName(names, (name) => name.toLowerCase());
  if (repeated !== undefined)
    throw new Refusal(
      `would have two columns named "${repeated}" in the lake, which ignores case. Leave one out`,
    );
  if (stored.some(({ isReadable }) => !isReadable))
    throw new Refusal(
      `cannot be read. Grant USAGE on its schema, and SELECT on ${quoteName(table.schema)}.${quoteName(table.name)}`,
    );
}

function givenDecimals(numbers: readonly string[], { schema }: TableSettings): Map<string, DataType> {
  const fields = schema === undefined ? [] : parseColumns(schema).schema;
  const odd = fields.find(({ name, type }) => type.kind !== "decimal" || !numbers.includes(name));
  if (odd)
    throw new Refusal(
      `cannot take the type given for "${odd.name}": "schema" only makes a bare numeric a DECIMAL`,
    );
  return new Map(fields.map(({ name, type }) => [name, type]));
}

function planOf(
  job: Job,
  jobName: string,
  format: TableFormat,
  types: Catalog["types"],
  table: SourceTable,
): TablePlan {
  const name = sourceName(table);
  const given = job.settingsOf(name);
  if (table.parts.some(({ isLogged }) => !isLogged))
    throw new Refusal(
      "is unlogged, or has an unlogged or foreign partition, so the log lacks its changes. Leave it out (--except)",
    );
  if (table.hidesRows)
    throw new Refusal("has row security, which could hide rows from the copy. Give the role BYPASSRLS");
  checkNamedColumns(job, table);
  const keepsAppending =
    given.mode !== "append" &&
    job.options.keyless === "append" &&
    publicationOf(jobName, "append") in table.memberships &&
    !matchesAny(job.recopied, name);
  const key = given.mode === "append" ? [] : keepsAppending ? undefined : keyOf(table, given.key);
  if (!key && job.options.keyless !== "append")
    throw new Refusal(`has no primary key that is not deferrable. Give it one, ${APPEND_ADVICE}`);
  const settings = key ? given : { ...given, mode: "append" as const };
  const stored = table.columns.filter(
    (column) => (given.columns?.includes(column.name) ?? true) && !given.exclude?.includes(column.name),
  );
  checkColumns(table, stored, settings);
  const numbers = stored.filter((column) => isUnboundedNumber(types, column)).map((column) => column.name);
  const decimals = givenDecimals(numbers, given);
  const columns = table.columns
    .filter(({ isGenerated }) => !isGenerated)
    .map((column) => {
      const type = decimals.get(column.name) ?? lakeTypeOf(types, column);
      // Floats and lists can be equal without being the same, so the formats take neither as a key.
      const isText =
        given.asText?.includes(column.name) ||
        (key?.includes(column.name) && (isFloating(type) || !isPrimitive(type)));
      const [field] = stored.includes(column)
        ? storableFields([newField(column.name, isText ? { kind: "string" } : type)], format)
        : [];
      return { ...column, spellings: spellingsOf(types, column.type), field };
    });
  const fields = columns.flatMap(({ field }) => field ?? []);
  const unstored = key?.find((own) => !fields.some((field) => field.name === own));
  if (unstored !== undefined)
    throw new Refusal(`needs its key's column "${unstored}", which the job leaves out`);
  const hasUnusedKey = keepsAppending && table.keys.some(({ isPrimary }) => isPrimary);
  const numbersAsText = numbers.filter((own) => !decimals.has(own) && !given.asText?.includes(own));
  return { name, table, settings, columns, fields, key: key ?? [], hasUnusedKey, numbersAsText };
}

export function planTables(
  job: Job,
  jobName: string,
  format: TableFormat,
  { tables, types }: Catalog,
): Plans {
  const [plans, refusals] = [[] as TablePlan[], new Map<string, string>()];
  const twice = repeatedName(tables.map(sourceName), String);
  for (const table of tables) {
    try {
      if (sourceName(table) === twice)
        throw new Refusal(
          "is the name of two tables, in schemas whose names have dots. Leave them out (--except)",
        );
      plans.push(planOf(job, jobName, format, types, table));
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      refusals.set(sourceName(table), `${sourceName(table)} ${error.message}`);
    }
  }
  return { plans, refusals };
}

/** The job's patterns that match nothing, as a misspelled one does, and the columns that no table of a pattern has. */
export function idlePatterns(job: Job, { tables }: Catalog): string[] {
  const matching = (pattern: string): SourceTable[] =>
    tables.filter((table) => matches(pattern, sourceName(table)));
  const patterns = new Set([...job.patterns, ...job.recopied, ...job.perTable.map(([pattern]) => pattern)]);
  const idle = [...patterns].filter(
    (pattern) => matching(pattern).length === 0 && !job.excluded.some((own) => matches(own, pattern)),
  );
  const unknown = job.perTable.flatMap(([pattern, { exclude = [], asText = [] }]) => {
    const known = new Set(matching(pattern).flatMap(({ columns }) => columns.map(({ name }) => name)));
    const names = isLiteral(pattern) || known.size === 0 ? [] : [...exclude, ...asText];
    return names.flatMap((name) =>
      known.has(name) ? [] : `No table of ${pattern} has the column "${name}", which the job names`,
    );
  });
  return [
    ...idle.map(
      (pattern) =>
        `${pattern} matches no table of the job. Names have their case, and a partition goes by its parent's`,
    ),
    ...unknown,
  ];
}
