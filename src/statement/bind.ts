// Step 1: turns a statement into a plan for one snapshot's schema.
import { quoteName } from "../engine/quote.js";
import type { Session } from "../engine/session.js";
import { InvalidInputError } from "../errors.js";
import type { Plan, PlannedClause } from "../executors/plan.js";
import type { BoundStatement } from "../merge/bound.js";
import { allOf, anyOf, type Predicate } from "../table/predicate.js";
import { findNamed, foldName, type Schema } from "../table/schema.js";
import type { Snapshot, WriteMode } from "../table/snapshot.js";
import { type Expression, Expressions } from "./expressions.js";
import type { Inputs } from "./inputs.js";
import { predicateOf } from "./predicates.js";
import { bindRecipe, type BoundRecipe } from "./recipes.js";
import { Scope } from "./scope.js";
import { bindSource, type BoundSource } from "./source.js";
import type { Clause, Statement } from "./tree.js";
import { describeColumnsSql, upsertAsMerge } from "./upsert.js";

export interface BindContext {
  readonly session: Session;
  readonly inputs: Inputs;
  readonly mode: WriteMode | undefined;
}

interface BoundClause {
  readonly planned: PlannedClause;
  readonly scope: Scope;
  readonly condition: Expression | undefined;
  readonly row: BoundRecipe | undefined;
}

const CLAUSE_WORDS = {
  matched: "MATCHED",
  notMatched: "NOT MATCHED",
  notMatchedBySource: "NOT MATCHED BY SOURCE",
};

function checkShape({ targetAlias, source }: Statement, clauses: readonly Clause[]): void {
  const invalid = (message: string): InvalidInputError => new InvalidInputError("INVALID_STATEMENT", message);
  if (clauses.length === 0) throw invalid("A merge needs at least one clause");
  if (source && foldName(source.alias) === foldName(targetAlias))
    throw invalid(`The target and the source are both called "${targetAlias}"; give one an alias`);
  const hiding = clauses.find(
    ({ kind, condition }, index) =>
      condition === undefined && clauses.slice(index + 1).some((later) => later.kind === kind),
  );
  if (hiding) throw invalid(`Only the last WHEN ${CLAUSE_WORDS[hiding.kind]} clause may lack a condition`);
}

class Binder {
  readonly #expressions: Expressions;
  /** What each kind of clause sees. ON sees what a MATCHED clause does. */
  readonly #scopes: Record<Clause["kind"], Scope>;

  constructor(
    private readonly context: BindContext,
    private readonly statement: Statement,
    private readonly schema: Schema,
    private readonly source: BoundSource | undefined,
  ) {
    const target = { alias: statement.targetAlias, columns: schema };
    this.#expressions = new Expressions(context.session, context.inputs, source?.relation);
    this.#scopes = {
      matched: new Scope(target, source),
      notMatched: new Scope(undefined, source),
      notMatchedBySource: new Scope(target, undefined),
    };
  }

  async on(text: string | undefined): Promise<Pick<BoundClause, "scope" | "condition">> {
    const scope = this.#scopes.matched;
    return {
      scope,
      condition: await this.#condition(text, scope),
    };
  }

  async clause({ kind, action, condition: text }: Clause, index: number): Promise<BoundClause> {
    const {
      schema,
      source,
      statement: { targetAlias, upsert },
    } = this;
    const expressions = this.#expressions;
    const scope = this.#scopes[kind];
    const condition = await this.#condition(text, scope);
    // A batch of deletes alone carries only its keys.
    const context = {
      expressions,
      scope,
      schema,
      targetAlias,
      source,
      defersMissing: upsert?.deleteWhen !== undefined,
    };
    const row =
      action.kind === "delete"
        ? undefined
        : await bindRecipe(context, action, { index, isInsert: kind === "notMatched" });
    return {
      planned: { index, kind, condition: condition?.sql, recipe: row?.recipe },
      scope,
      condition,
      row,
    };
  }

  async #condition(text: string | undefined, scope: Scope): Promise<Expression | undefined> {
    if (text === undefined) return undefined;
    return this.statement.upsert
      ? this.#expressions.generated(text, scope)
      : this.#expressions.condition(text, scope);
  }

  /** Holds wherever one of the conditions may. */
  async anyCondition(parts: readonly Pick<BoundClause, "scope" | "condition">[]): Promise<Predicate> {
    const terms: Predicate[] = [];
    const shared = {
      session: this.context.session,
      mayCollate: this.context.inputs.mayCollate,
      sourceRelation: this.source?.relation,
      isSettled: this.#expressions.isSettled,
    };
    for (const { scope, condition } of parts)
      terms.push(await predicateOf({ ...shared, scope }, condition?.node));
    return anyOf(terms);
  }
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

export async function bind(
  context: BindContext,
  statement: Statement,
  snapshot: Snapshot,
): Promise<BoundStatement> {
  const { session, inputs, mode } = context;
  const { schema, findColumnsBy } = snapshot;
  const { operation, upsert } = statement;
  const shape = upsert ? upsertAsMerge(schema, upsert) : statement;
  checkShape(statement, shape.clauses);
  const write = snapshot.layoutFor({
    operation,
    mode,
    changesRows: shape.clauses.some(({ kind }) => kind !== "notMatched"),
  });

  inputs.retarget(snapshot);
  const source =
    statement.source &&
    (await bindSource(session, inputs, { ...statement, source: statement.source }, schema));
  const binder = new Binder(context, statement, schema, source);
  const on = await binder.on(shape.on);
  const clauses: BoundClause[] = [];
  for (const [index, clause] of shape.clauses.entries()) clauses.push(await binder.clause(clause, index));

  const ofKind = (kind: Clause["kind"]): BoundClause[] =>
    clauses.filter(({ planned }) => planned.kind === kind);
  const [matched, bySource] = [ofKind("matched"), ofKind("notMatchedBySource")];
  let mayMatch =
    on.condition && bySource.length < clauses.length ? await binder.anyCondition([on]) : undefined;
  // With a clause of another kind, a match that does not act still counts.
  if (mayMatch && matched.length === clauses.length)
    mayMatch = allOf([mayMatch, await binder.anyCondition(matched)]);

  const inSchemaOrder = (used: Schema): Schema => schema.filter((column) => used.includes(column));
  const conditions = [on, ...clauses].flatMap(({ scope, condition }) =>
    condition ? [{ scope, node: condition.node }] : [],
  );
  const plan: Plan = {
    read: { schema, findColumnsBy },
    write,
    targetAlias: quoteName(statement.targetAlias),
    source: source && { alias: quoteName(source.alias), query: source.query },
    on: on.condition?.sql,
    clauses: clauses.map(({ planned }) => planned),
    mayMatch,
    mayBeTakenUnmatched: bySource.length > 0 ? await binder.anyCondition(bySource) : undefined,
    probeColumns: inSchemaOrder(conditions.flatMap(({ scope, node }) => scope.targetColumns(node))),
    lateColumns: inSchemaOrder(clauses.flatMap(({ row }) => row?.targetColumns ?? [])),
  };

  const used = [
    ...(source?.usedColumns ?? []),
    ...conditions.flatMap(({ scope, node }) => scope.sourceColumns(node)),
    ...clauses.flatMap(({ row }) => row?.sourceColumns ?? []),
  ].map((name) => ({ name }));
  const keyColumns = on.condition ? on.scope.sourceColumns(on.condition.node) : [];
  return {
    operation,
    plan,
    readsOwnTarget: inputs.haveReadTarget,
    ignoredColumns: (source?.columns ?? []).map(({ name }) => name).filter((name) => !findNamed(used, name)),
    describeKey: (row) => describeSourceRow(session, source, keyColumns, row),
  };
}
