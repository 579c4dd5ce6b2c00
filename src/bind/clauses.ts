// Binds ON and the clauses, each in the scope that it sees.
import type { Session } from "../duckdb/session.js";
import type { Action, Clause } from "../sql/tree.js";
import { anyOf, type Predicate } from "../table/predicate.js";
import type { Schema } from "../table/schema.js";
import type { PlannedClause } from "../tasks/plan.js";
import { type Expression, Expressions } from "./expressions.js";
import { predicateOf } from "./predicates.js";
import type { Inputs } from "./query/inputs.js";
import { bindRecipe, type BoundRecipe, type RecipeContext, recipeText, settingsOf } from "./recipes.js";
import { Scope } from "./scope.js";
import type { Setting } from "./star.js";

export interface BoundCondition {
  readonly scope: Scope;
  readonly condition: Expression | undefined;
}

export interface BoundClause extends BoundCondition {
  readonly planned: PlannedClause;
  readonly row: BoundRecipe | undefined;
}

export interface ClauseContext extends Omit<RecipeContext, "expressions" | "scope"> {
  readonly session: Session;
  readonly inputs: Inputs;
  /** The table's columns, and the hidden ones that the statement names. */
  readonly visible: Schema;
  /** Those of them that schema evolution adds. */
  readonly added: Schema;
  /** See `Statement.targetNames`. */
  readonly preferred: Schema;
}

/** See `Plan.copiesSource`. */
export function copiesSource(given: readonly Clause[], bound: readonly BoundClause[]): boolean {
  // Only a user's condition could fail on a row that has a match, or read more than the source.
  const isPlain = ({ kind, condition, isGenerated, action }: Clause): boolean =>
    action.kind === "delete" ||
    (action.kind === "star" && (kind === "matched" || condition === undefined || isGenerated === true));
  const recipes = bound.flatMap(({ planned, row }) => (row ? [recipeText(planned.index, row.recipe)] : []));
  return (
    given.every(isPlain) &&
    new Set(recipes).size === 1 &&
    bound.every(({ row }) => !row?.targetColumns.length)
  );
}

export class ClauseBinder {
  readonly #expressions: Expressions;
  /** What each kind of clause sees. ON sees what a MATCHED clause does. */
  readonly #scopes: Record<Clause["kind"], Scope>;

  constructor(private readonly context: ClauseContext) {
    const { session, inputs, source, targetAlias, visible, added, preferred } = context;
    const target = { alias: targetAlias, columns: visible };
    this.#expressions = new Expressions(session, inputs, source?.relation);
    this.#scopes = {
      matched: new Scope(target, source, added, preferred),
      notMatched: new Scope(undefined, source),
      notMatchedBySource: new Scope(target, undefined),
    };
  }

  async condition(
    { kind, condition: text, isGenerated }: Omit<Clause, "action">,
    isJoin = false,
  ): Promise<BoundCondition> {
    const scope = this.#scopes[kind];
    if (text === undefined) return { scope, condition: undefined };
    const expressions = this.#expressions;
    return {
      scope,
      condition: await (isGenerated
        ? expressions.generated(text, scope)
        : expressions.condition(text, scope, isJoin)),
    };
  }

  async clause(clause: Clause, index: number): Promise<BoundClause> {
    const { kind, action } = clause;
    const { scope, condition } = await this.condition(clause);
    const context = { ...this.context, expressions: this.#expressions, scope };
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

  /** The values that an insert gives, before they are stored. */
  insertedValues(action: Action): Promise<Setting[]> {
    return settingsOf(
      { ...this.context, expressions: this.#expressions, scope: this.#scopes.notMatched },
      action,
      true,
    );
  }

  /** Holds wherever one of the conditions may. */
  async anyCondition(parts: readonly BoundCondition[]): Promise<Predicate> {
    const { session, inputs, source } = this.context;
    const terms: Predicate[] = [];
    const shared = {
      session,
      mayCollate: inputs.mayCollate,
      sourceRelation: source?.relation,
      isSettled: this.#expressions.isSettled,
    };
    for (const { scope, condition } of parts)
      terms.push(await predicateOf({ ...shared, scope }, condition?.node));
    return anyOf(terms);
  }
}
