// Binds a statement's source: read once, typed by the target, and numbered.
import type { Session } from "../duckdb/session.js";
import { sortsAlike } from "../duckdb/sort-order.js";
import type { GivenType } from "../duckdb/struct-fields.js";
import { descendants, parseExpressions } from "../duckdb/syntax.js";
import { engineType, NULL_TYPE } from "../duckdb/types.js";
import { InvalidInputError } from "../errors.js";
import type { StorableRows } from "../sources/blame-cell.js";
import { HeldSource } from "../sources/held.js";
import { checkColumnNames, type StagedColumn, type StagedSource, stageQuery } from "../sources/staged.js";
import { type FieldChoice, typeSource } from "../sources/typing/typed.js";
import { expressionsOf, outlineOf, type Statement, type UpsertRule } from "../sql/tree.js";
import {
  type DataType,
  type Field,
  findNamed,
  foldName,
  repeatedName,
  requireNamed,
  type Schema,
} from "../table/schema.js";
import type { Snapshot } from "../table/snapshot.js";
import { SOURCE_ROW } from "../tasks/plan.js";
import { refuseRespelledKeys } from "./key-spelling.js";
import type { Inputs } from "./query/inputs.js";
import { Scope } from "./scope.js";
import { sourceUse } from "./source-use.js";
import type { StarSource } from "./star.js";
import { typeUnrounded } from "./unrounded-fields.js";
import { withoutDeletedCells } from "./upsert/deleted-cells.js";
import { IS_DELETE, numberedQuery, relationOf, upsertRows, withLiveFlag } from "./upsert/upsert-rows.js";
import { valuesQuery } from "./values.js";

export interface BoundSource extends StagedSource, StarSource {
  /** Its columns by name, and `SOURCE_ROW`. */
  readonly query: string;
  /** What follows FROM to read it under its alias. */
  readonly relation: string;
  readonly storableRows: StorableRows;
  /** Those that binding itself has used. */
  readonly usedColumns: readonly string[];
  /** If binding has counted them. */
  readonly rowCount: number | undefined;
}

export type WithSource = Statement & Required<Pick<Statement, "source">>;

/** A source without rows names no columns. It gets the target's and any that the statement asks for, so that an empty batch is no error. */
async function withAssumedColumns(
  session: Session,
  staged: StagedSource,
  statement: WithSource,
  schema: Schema,
): Promise<StagedSource> {
  const aliases = [statement.source.alias, statement.targetAlias].map(foldName);
  const nodes = (await parseExpressions(session, expressionsOf(statement))).flatMap((node) =>
    descendants(node, (inner) => inner.class === "SUBQUERY"),
  );
  const asked = nodes.flatMap(({ column_names: [first, second] = [] }) =>
    first === undefined || foldName(first) === aliases[1]
      ? []
      : [foldName(first) === aliases[0] ? (second ?? first) : first],
  );
  const names: string[] = schema.map(({ name }) => name);
  for (const name of [...asked, ...(statement.upsert?.orderBy ?? [])])
    if (repeatedName([...names, name]) === undefined) names.push(name);
  const table = await session.materialize(
    "source",
    `SELECT ${names.map((_, index) => `NULL AS c${index}`).join(", ")} LIMIT 0`,
  );
  return { ...staged, table, columns: names.map((name) => ({ name, type: NULL_TYPE, guess: "null" })) };
}

/** By source column: the field of the target that ON equates it with, and a text field before others. */
async function equatedFields(
  session: Session,
  staged: StagedSource,
  { on, targetAlias, source }: WithSource,
  schema: Schema,
): Promise<Map<string, Field>> {
  const keys = new Map<string, Field>();
  if (on === undefined) return keys;
  const scope = new Scope(
    { alias: targetAlias, columns: schema },
    { alias: source.alias, columns: staged.columns },
  );
  for (const { left, right } of (await parseExpressions(session, [outlineOf(on)])).flatMap((node) =>
    descendants(node),
  )) {
    if (!left || !right) continue;
    const leaf = scope.leaf(left) ?? scope.leaf(right);
    const column = scope.sourceColumn(left) ?? scope.sourceColumn(right);
    if (leaf && column !== undefined && keys.get(column)?.type.kind !== "string")
      keys.set(column, leaf.field);
  }
  return keys;
}

/** The columns that a statement uses. */
export interface UsedSource extends StagedSource {
  /** Of all the source's columns. */
  readonly names: readonly string[];
}

async function stageUsed(
  session: Session,
  held: HeldSource,
  statement: WithSource,
  schema: Schema,
): Promise<UsedSource> {
  const { label } = held.about;
  const { columnAliases: aliases = [] } = statement.source;
  if (held.names.length === 0) return { ...(await held.stage()), names: [] };
  if (aliases.length > held.names.length) {
    throw new InvalidInputError(
      "INVALID_STATEMENT",
      `${aliases.length} names are given for the ${held.names.length} column(s) of ${label}`,
    );
  }
  const names = held.names.map((name, index) => aliases[index] ?? name);
  const all = names.map((name) => ({ name }));
  const { key = [], orderBy = [] } = statement.upsert ?? {};
  for (const name of [...key, ...orderBy]) requireNamed(all, name, `The source (${label})`);
  const isUsed = await sourceUse(session, statement, schema);
  // Those that have an alias come first, and so keep their places.
  const staged = await held.stage((name, place) => place < aliases.length || isUsed(name));
  const columns = staged.columns.map((column, index) => ({ ...column, name: aliases[index] ?? column.name }));
  checkColumnNames(columns, label);
  return { ...staged, columns, names };
}

/** Reads the source, and leaves its text untyped. */
export async function stageSource(
  session: Session,
  inputs: Inputs,
  statement: WithSource,
  { schema, format }: Pick<Snapshot, "schema" | "format">,
): Promise<UsedSource> {
  const { input } = statement.source;
  const listed =
    input.kind === "values"
      ? (input.columns?.map((name) => requireNamed(schema, name, "The table")) ?? schema)
      : [];
  const held =
    input.kind === "values"
      ? HeldSource.of(
          session,
          await stageQuery(session, await valuesQuery(session, inputs, input, listed, format), "VALUES"),
        )
      : await inputs.hold(input, {
          notesAbsence: statement.upsert?.isPartial,
          verifiesLate: true,
          addsColumns: statement.evolvesSchema,
        });
  const source = await stageUsed(session, held, statement, schema);
  const { softDelete } = statement.upsert ?? {};
  if (softDelete === undefined || source.names.length === 0) return source;
  return { ...source, ...(await withLiveFlag(session, source, softDelete)) };
}

/** The columns that may end up in the table. */
export function storableColumns({ upsert }: Statement, { columns }: StagedSource): StagedColumn[] {
  const excluded = upsert?.exclude.map((name) => ({ name })) ?? [];
  return columns.filter(({ name }) => !findNamed(excluded, name));
}

/** As text, an event's number could meet a condition that it would fail alone. So such events go in different batches. */
async function refuseMixedFields(
  session: Session,
  { columns, table }: StagedSource,
  schema: Schema,
): Promise<void> {
  const mixed = columns.find(({ name, isMixed }) => isMixed && !findNamed(schema, name));
  if (mixed && (await session.count(table)) > 1)
    throw new InvalidInputError(
      "INVALID_SOURCE",
      `The events hold different kinds of value in "${mixed.name}"`,
    );
}

/** By source column, for a statement that pairs columns only by their order. */
function fieldsByPosition(
  { clauses }: Statement,
  { columns }: StagedSource,
  schema: Schema,
): Map<string, Field | undefined> | undefined {
  const actions = clauses
    .map(({ action }) => action)
    .filter(({ kind }) => kind !== "delete" && kind !== "none");
  const [action] = actions;
  if (action?.kind !== "byPosition" || actions.some((own) => own.kind !== "byPosition" || own.values))
    return undefined;
  const fields = action.columns?.map((name) => findNamed(schema, name)) ?? schema;
  return new Map(columns.map(({ name }, index) => [name, fields[index]]));
}

function typesAsGiven(
  { columns }: StagedSource,
  upsert: UpsertRule | undefined,
  inferred: ReadonlyMap<string, DataType> | undefined,
): Map<string, GivenType> {
  // An inferred type comes from all rows of a batch, but a partial row or an event must mean the same in any batch.
  const usable = upsert?.isPartial || upsert?.isStreamed ? undefined : inferred;
  return new Map(
    columns.flatMap(({ name, type, guess }): [string, GivenType][] => {
      if (!guess) return [[name, { type, isDeclared: true }]];
      const own = usable?.get(name);
      return own ? [[name, { type: engineType(own), isDeclared: false }]] : [];
    }),
  );
}

/** `givenTypes` is present if the schema evolves. */
export async function bindSource(
  { session, inputs }: { session: Session; inputs: Inputs },
  statement: WithSource,
  given: UsedSource,
  {
    schema,
    key,
    givenTypes,
  }: { schema: Schema; key: readonly string[]; givenTypes: ReadonlyMap<string, DataType> | undefined },
): Promise<BoundSource> {
  const {
    upsert,
    source: { alias },
  } = statement;
  const isBlank = given.columns.length === 0;
  const staged = isBlank ? await withAssumedColumns(session, given, statement, schema) : given;
  if (upsert?.isStreamed) await refuseMixedFields(session, staged, schema);
  const equated = await equatedFields(session, staged, statement, schema);
  const keys = key.flatMap((name) => {
    const [column, field] = [findNamed(staged.columns, name), findNamed(schema, name)];
    return column && field ? [[column.name, field] as const] : [];
  });
  await refuseRespelledKeys(session, staged, new Map([...keys, ...equated]));
  const storable = new Set(storableColumns(statement, staged));
  const byPosition = fieldsByPosition(statement, staged, schema);
  const fieldFor: FieldChoice = (column) => {
    const { name, guess } = column;
    const named = storable.has(column) ? findNamed(schema, name) : undefined;
    const field = byPosition && guess ? byPosition.get(name) : named;
    const other = equated.get(name);
    // As a number, 7 would equal '007'.
    if (guess) return field ?? (other?.type.kind === "string" ? other : undefined);
    // Expressions see the source as it is, so other columns are cast only in the rows that are stored.
    const isAmong = (names: readonly string[] = []): boolean => names.map(foldName).includes(foldName(name));
    const isCompared =
      field?.textLength?.isPadded === true ||
      isAmong(upsert?.key) ||
      (isAmong(upsert?.orderBy) && field !== undefined && !sortsAlike(column.type, field.type));
    return isCompared ? field : undefined;
  };
  const typeBy = (choice: FieldChoice): Promise<StagedSource> => {
    const withoutUnused =
      upsert?.deleteWhen === undefined
        ? undefined
        : () => withoutDeletedCells({ session, inputs, alias }, staged, choice, upsert);
    return typeSource(session, staged, choice, withoutUnused);
  };
  const scope = new Scope(
    { alias: statement.targetAlias, columns: schema },
    { alias, columns: staged.columns },
  );
  const typed = await typeUnrounded({ session, statement, scope }, staged, fieldFor, typeBy);
  const { source, query, givenQuery, usedColumns, restartsRows, rowCount } = upsert
    ? await upsertRows({ session, inputs, alias, schema }, typed, upsert)
    : {
        source: typed,
        query: numberedQuery(typed),
        givenQuery: undefined,
        usedColumns: [],
        restartsRows: false,
        rowCount: undefined,
      };
  const from = givenQuery ? `(${givenQuery}) WHERE NOT ${IS_DELETE}` : `(${query})`;
  // A batch of deletes alone carries only its keys.
  const whenMissing =
    givenTypes || upsert?.isPartial ? "keep" : upsert?.deleteWhen === undefined ? "fail" : "failLate";
  return {
    ...source,
    names: given.names,
    storableRows: { source: typed, schema, from, row: SOURCE_ROW },
    alias,
    query,
    relation: relationOf(query, alias),
    usedColumns: isBlank ? source.columns.map(({ name }) => name) : usedColumns,
    // A new column that is all NULL has no type yet, so evolution leaves it out.
    storable: storableColumns(statement, source).filter(({ name }) => !givenTypes || findNamed(schema, name)),
    whenMissing,
    givenTypes: typesAsGiven(staged, upsert, givenTypes),
    restartsRows,
    rowCount,
    softDelete: upsert?.softDelete,
    mustKeep: upsert?.mustKeep ?? [],
  };
}
