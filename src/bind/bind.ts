// Step 1: turns a statement into a plan for one snapshot's schema.
import { stopClock } from "../duckdb/clock.js";
import { quoteName } from "../duckdb/quote.js";
import type { Session } from "../duckdb/session.js";
import { InvalidInputError, present, UnsupportedFeatureError } from "../errors.js";
import { refuseHiddenClauses } from "../sql/statements/merge.js";
import type { Clause, Statement } from "../sql/tree.js";
import { checkColumnLists, isExactKey } from "../table/index-key.js";
import { allOf } from "../table/predicate.js";
import { isRenamed, isRetyped, pairFields, type Revision } from "../table/revision.js";
import {
  dottedName,
  findNamed,
  foldName,
  holdsVariant,
  refuseUnwritable,
  type Schema,
} from "../table/schema.js";
import { readLayoutOf, type Snapshot, type WriteMode } from "../table/snapshot.js";
import type { Plan } from "../tasks/plan.js";
import { bindAlteration, clausesForNewChecks } from "./alter.js";
import { asRevised, type BoundStatement } from "./bound.js";
import { type BoundClause, ClauseBinder, copiesSource } from "./clauses.js";
import { evolve } from "./evolution.js";
import { mayHaveHotKey, planProbing } from "./hot-keys.js";
import { lowered } from "./lowering/lower.js";
import { refuseNameReuse } from "./name-reuse.js";
import { rowSteps, type RowTest } from "./row-rules.js";
import { bindSource, type BoundSource, stageSource, storableColumns } from "./source.js";
import { updatedColumns } from "./updated-columns.js";
import { upsertAsMerge, withKey } from "./upsert/upsert.js";
import { describeColumnsSql } from "./upsert/upsert-rows.js";
import { exactTwinOf } from "./variant-values.js";
import type { Workspace } from "./workspace.js";

export interface BindOptions {
  readonly mode?: WriteMode;
  readonly evolveSchema?: boolean;
  /** As in `Revision`. */
  readonly mapsColumns?: boolean;
  readonly allowEmpty?: boolean;
}

function checkShape({ targetAlias, source, clauses, upsert, alteration }: Statement): void {
  const invalid = (message: string): InvalidInputError => new InvalidInputError("INVALID_STATEMENT", message);
  if (clauses.length === 0 && !upsert && !alteration) throw invalid("A merge needs at least one clause");
  if (source && foldName(source.alias) === foldName(targetAlias))
    throw invalid(`The target and the source are both called "${targetAlias}"; give one an alias`);
  refuseHiddenClauses(clauses);
}

async function describeSourceRow(
  session: Session,
  source: BoundSource | undefined,
  keyColumns: readonly string[],
  row: bigint,
): Promise<string> {
  if (!source) return "";
  const names = keyColumns.length > 0 ? keyColumns : source.columns.slice(0, 3).map(({ name }) => name);
  const [found] = await session.rows<{ words: string }>(
    `SELECT ${describeColumnsSql(source, names)} AS words FROM ${source.table} WHERE rowid = ${row}`,
  );
  return found?.words ?? "";
}

/** The table that the rest of a statement is bound to, and its source. */
interface Sides {
  readonly revision: Revision | undefined;
  readonly table: Snapshot;
  readonly source?: BoundSource;
}

async function bindSides(
  context: Workspace,
  statement: Statement,
  snapshot: Snapshot,
  mapsColumns?: boolean,
): Promise<Sides> {
  const { session, inputs, ambient } = context;
  if (!statement.source) {
    const altered =
      statement.alteration && (await bindAlteration(session, statement.alteration, snapshot, ambient.uuid()));
    const revision = altered && { ...altered, mapsColumns };
    return { revision, table: asRevised(snapshot, { revision }) };
  }
  const withSource = { ...statement, source: statement.source };
  const { unsetsProperty, replacement } = statement;
  const { schema } = replacement ?? snapshot;
  const staged = await stageSource(session, inputs, withSource, { schema, format: snapshot.format });
  const evolution = statement.evolvesSchema
    ? await evolve(session, statement, snapshot, staged, storableColumns(statement, staged))
    : undefined;
  const properties = unsetsProperty === undefined ? undefined : new Map([[unsetsProperty, null]]);
  const revision = (evolution?.schema ?? properties ?? replacement) && {
    seed: ambient.uuid(),
    schema: evolution?.schema,
    properties,
    mapsColumns,
    replacement,
  };
  const table = asRevised(snapshot, { revision });
  const source = await bindSource(context, withSource, staged, {
    schema: table.schema,
    key: statement.upsert?.key ?? table.key,
    givenTypes: evolution?.givenTypes,
  });
  return { revision, table, source };
}

/** Refuses an empty source where that would take every row, and may be an accident. */
async function countSource(
  { session, inputs }: Workspace,
  { operation, upsert, clauses, replacement }: Statement,
  source: BoundSource | undefined,
  allowEmpty: boolean | undefined,
): Promise<number> {
  const takesUnmatched =
    replacement !== undefined || clauses.some(({ kind }) => kind === "notMatchedBySource");
  const blankFile = takesUnmatched ? inputs.blankFile : undefined;
  if (!source || (operation !== "MERGE" && blankFile === undefined)) return 0;
  const rows = source.rowCount ?? (await session.count(source.table));
  if (rows > 0 || allowEmpty || (blankFile ?? upsert?.deleteMissing) === undefined) return rows;
  const cause =
    blankFile === undefined
      ? `There is no row in ${source.label}, so deleteMissing would delete every row`
      : `There is nothing in ${blankFile}, not even a header, so no row of the table would be kept as it is`;
  throw new InvalidInputError("EMPTY_SOURCE", `${cause}. If that is meant, give allowEmpty (--allow-empty)`);
}

async function expectedRows(
  { session }: Workspace,
  source: BoundSource | undefined,
  counted: number,
): Promise<number> {
  if (counted > 0 || !source || !session.onWork) return counted;
  return source.rowCount ?? session.count(source.table);
}

/** The rows that an overwrite brings must be among those that it replaces. */
function overwriteTests({ operation, clauses }: Statement, [deletion]: readonly BoundClause[]): RowTest[] {
  if (operation !== "OVERWRITE" || !deletion?.condition || clauses[0]?.isGenerated) return [];
  const { sql, node } = deletion.condition;
  const columns = deletion.scope.targetColumns(node);
  const variant = columns.find(holdsVariant);
  if (variant)
    throw new UnsupportedFeatureError(
      `The variant in "${variant.name}" is not supported in the \`where\` of an overwrite`,
    );
  return [{ sql, columns, failure: "lies outside the `where` of the overwrite" }];
}

function changedColumns(before: Schema, after: Schema = before): string[] {
  const changes = pairFields(before, after).filter(
    (change) => !change.before || !change.after || isRenamed(change) || isRetyped(change),
  );
  return [...new Set(changes.map(({ path }) => dottedName(path)))];
}

export async function bind(
  workspace: Workspace,
  statement: Statement,
  snapshot: Snapshot,
  options: BindOptions,
): Promise<BoundStatement> {
  const inputs = workspace.inputs.against(snapshot);
  try {
    return await bindStatement({ ...workspace, inputs }, statement, snapshot, options);
  } catch (error) {
    throw await inputs.blame(error);
  }
}

async function bindStatement(
  context: Workspace,
  given: Statement,
  snapshot: Snapshot,
  { mode, evolveSchema, mapsColumns, allowEmpty }: BindOptions,
): Promise<BoundStatement> {
  const { session, inputs, nowMs } = context;
  const storedSql = [
    ...snapshot.schema.map((column) => column.defaultExpression ?? ""),
    ...snapshot.checks.map((check) => check.expression),
  ];
  await stopClock(session, storedSql, nowMs);
  const settled = {
    ...given,
    upsert: given.upsert && withKey(given.upsert, snapshot),
    evolvesSchema: given.evolvesSchema === true || evolveSchema,
  };
  const statement = await lowered(context, settled, snapshot);
  const { operation, upsert, targetAlias, targetNames = [] } = statement;
  checkShape(statement);
  const changesRows = upsert !== undefined || statement.clauses.some(({ kind }) => kind !== "notMatched");
  const intent = { operation, mode, changesRows };
  // Asked first, so that a table which we must refuse costs no read of the source.
  const layout = statement.source && snapshot.layoutFor(intent);

  const { revision, table, source } = await bindSides(context, statement, snapshot, mapsColumns);
  checkColumnLists(table.properties);
  if (revision?.schema) await refuseNameReuse(context.storage, snapshot, table);
  const sourceRows = await countSource(context, statement, source, allowEmpty);
  const { schema } = table;
  const shape: Pick<Statement, "on" | "clauses"> = upsert
    ? upsertAsMerge(schema, present(source), upsert)
    : statement.alteration
      ? { clauses: clausesForNewChecks(snapshot, table) }
      : statement;
  const numbered = shape.clauses.some(({ kind }) => kind === "notMatched")
    ? schema.filter((column) => column.identity)
    : [];
  const sequences = new Map(numbered.map(({ id }) => [id, session.uniqueName("identity")]));
  const visible = [...schema, ...inputs.hiddenColumnsOf(table)];
  const added = revision ? schema.filter(({ name }) => !findNamed(snapshot.schema, name)) : [];
  const binder = new ClauseBinder({
    session,
    inputs,
    schema,
    visible,
    added,
    preferred: targetNames.flatMap((name) => findNamed(schema, name) ?? []),
    format: table.format,
    statement,
    targetAlias,
    source,
    sequences,
  });
  const on = await binder.condition(
    { kind: "matched", condition: shape.on, isGenerated: upsert !== undefined },
    true,
  );
  const clauses: BoundClause[] = [];
  for (const [index, clause] of shape.clauses.entries()) clauses.push(await binder.clause(clause, index));

  const ofKind = (kind: Clause["kind"]): BoundClause[] =>
    clauses.filter(({ planned }) => planned.kind === kind);
  const [matched, bySource] = [ofKind("matched"), ofKind("notMatchedBySource")];
  const mayJoin = on.condition && (await binder.anyCondition([on]));
  let mayMatch = bySource.length < clauses.length ? mayJoin : undefined;
  // With a clause of another kind, a match that does not act still counts.
  if (mayMatch && matched.length === clauses.length)
    mayMatch = allOf([mayMatch, await binder.anyCondition(matched)]);

  const inSchemaOrder = (used: Schema): Schema => visible.filter((column) => used.includes(column));
  const conditions = [on, ...clauses].flatMap(({ scope, condition }) =>
    condition ? [{ scope, node: condition.node }] : [],
  );
  const probing =
    source && on.condition && mayMatch && !upsert && !inputs.mayCollate && mayHaveHotKey(sourceRows)
      ? await planProbing(session, source, on.condition.node, matched)
      : undefined;
  const key = schema.filter(({ name }) => upsert?.key.includes(name));
  const exactKey = upsert && isExactKey(key) && !inputs.mayCollate ? key : undefined;
  const late = inSchemaOrder(clauses.flatMap(({ row }) => row?.targetColumns ?? []));
  const plan: Plan = {
    read: readLayoutOf(table),
    write: layout && !revision ? layout : table.layoutFor(intent),
    targetAlias: quoteName(targetAlias),
    source: source && { alias: quoteName(source.alias), query: source.query, ...probing },
    on: on.condition?.sql,
    key: exactKey && { columns: exactKey, sourceRows },
    clauses: clauses.map(({ planned }) => planned),
    copiesSource:
      sequences.size === 0 &&
      !probing?.hasHotKey &&
      !probing?.thinsPairs &&
      copiesSource(shape.clauses, clauses),
    mayJoin,
    mayMatch,
    mayBeTakenUnmatched: bySource.length > 0 ? await binder.anyCondition(bySource) : undefined,
    probeColumns: inSchemaOrder(conditions.flatMap(({ scope, node }) => scope.targetColumns(node))),
    lateColumns: [...late, ...late.filter(holdsVariant).map(exactTwinOf)],
    updatedIds: updatedColumns(table, clauses, exactKey ?? []),
    rowSteps: clauses.some(({ row }) => row) ? rowSteps(table, overwriteTests(statement, clauses)) : [],
    sequences,
    nowMs,
    mayCollate: inputs.mayCollate,
  };

  if (clauses.some(({ row }) => row) || (changesRows && plan.write.mode === "copy-on-write"))
    refuseUnwritable(schema);

  const used = new Set(
    [
      ...(source?.usedColumns ?? []),
      ...conditions.flatMap(({ scope, node }) => scope.sourceColumns(node)),
      ...clauses.flatMap(({ row }) => row?.sourceColumns ?? []),
    ].map(foldName),
  );
  const keyColumns = on.condition ? on.scope.sourceColumns(on.condition.node) : [];
  return {
    operation,
    plan,
    returning: statement.returning,
    revision,
    changedColumns: revision ? changedColumns(snapshot.schema, revision.schema) : [],
    sourceRows,
    expectedRows: await expectedRows(context, source, sourceRows),
    // A thinned touch set cannot tell which source rows lose their last match to another writer.
    readsOwnTarget:
      inputs.haveReadTarget || (probing?.thinsPairs === true && ofKind("notMatched").length > 0),
    blankFile: allowEmpty ? undefined : inputs.blankFile,
    ignoredColumns: (source?.names ?? []).filter((name) => !used.has(foldName(name))),
    storableRows: source?.storableRows,
    describeKey: (row) => describeSourceRow(session, source, keyColumns, row),
  };
}
