// Binds a statement's source: read once, typed by the target, and numbered.
import { quoteName } from "../engine/quote.js";
import type { Session } from "../engine/session.js";
import { checkColumnNames, sourceQuery, type StagedSource, stageQuery } from "../engine/sources/staged.js";
import { typeSource } from "../engine/sources/typed.js";
import { descendants, parseExpressions } from "../engine/syntax.js";
import { NULL_TYPE } from "../engine/types.js";
import { InvalidInputError } from "../errors.js";
import { SOURCE_ROW } from "../executors/plan.js";
import { type Field, findNamed, foldName, repeatedName, requireNamed, type Schema } from "../table/schema.js";
import { Expressions } from "./expressions.js";
import type { Inputs } from "./inputs.js";
import { Scope } from "./scope.js";
import { expressionsOf, type Statement } from "./tree.js";
import { IS_DELETE, oneRowPerKey } from "./upsert.js";
import { valuesQuery } from "./values.js";

export interface BoundSource extends StagedSource {
  readonly alias: string;
  /** Its columns by name, and `SOURCE_ROW`. */
  readonly query: string;
  /** What follows FROM to read it under its alias. */
  readonly relation: string;
  /** Those that binding itself has used. */
  readonly usedColumns: readonly string[];
}

type WithSource = Statement & Required<Pick<Statement, "source">>;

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

/** By source column: the text column of the target that ON equates it with. As a number, 7 would equal '007'. */
async function textKeys(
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
  for (const { left, right } of (await parseExpressions(session, [on])).flatMap((node) =>
    descendants(node),
  )) {
    if (!left || !right) continue;
    const leaf = scope.leaf(left) ?? scope.leaf(right);
    const column = scope.sourceColumn(left) ?? scope.sourceColumn(right);
    if (leaf?.type.kind === "string" && column !== undefined) keys.set(column, leaf.field);
  }
  return keys;
}

function renamed(staged: StagedSource, aliases: readonly string[] = []): StagedSource {
  if (aliases.length > staged.columns.length) {
    throw new InvalidInputError(
      "INVALID_STATEMENT",
      `${aliases.length} names are given for the ${staged.columns.length} column(s) of ${staged.label}`,
    );
  }
  const columns = staged.columns.map((column, index) => ({ ...column, name: aliases[index] ?? column.name }));
  checkColumnNames(
    columns.map(({ name }) => name),
    staged.label,
  );
  return { ...staged, columns };
}

export async function bindSource(
  session: Session,
  inputs: Inputs,
  statement: WithSource,
  schema: Schema,
): Promise<BoundSource> {
  const {
    source: { input, alias, columnAliases },
    upsert,
  } = statement;
  const listed =
    input.kind === "values"
      ? (input.columns?.map((name) => requireNamed(schema, name, "The table")) ?? schema)
      : [];
  const given =
    input.kind === "values"
      ? await stageQuery(session, await valuesQuery(session, inputs, input.rows, listed), "VALUES")
      : await inputs.stage(input);
  const isBlank = given.columns.length === 0;
  const staged = isBlank
    ? await withAssumedColumns(session, given, statement, schema)
    : renamed(given, columnAliases);
  const decisive = [...(upsert?.key ?? []), ...(upsert?.orderBy ?? [])].map((name) => ({ name }));
  const equated = await textKeys(session, staged, statement, schema);
  const typed = await typeSource(session, staged, ({ name, guess }) => {
    if (guess) return findNamed(schema, name) ?? equated.get(name);
    return findNamed(decisive, name) && findNamed(schema, name);
  });
  const source = upsert ? await oneRowPerKey(session, typed, upsert, schema) : typed;

  const relationOf = (query: string): string => `(${query}) ${quoteName(alias)}`;
  const texts = source.columns.flatMap(({ textColumn }) => textColumn ?? []);
  let query = sourceQuery(source, ...texts, `rowid AS ${SOURCE_ROW}`);
  const usedColumns = isBlank ? source.columns.map(({ name }) => name) : [...(upsert?.orderBy ?? [])];
  if (upsert?.deleteWhen !== undefined) {
    // It sees the source alone, so that it means the same for matched and unmatched rows.
    const scope = new Scope(undefined, { alias, columns: source.columns });
    const condition = await new Expressions(session, inputs, relationOf(query)).condition(
      upsert.deleteWhen,
      scope,
    );
    query = `SELECT *, CASE WHEN ${condition.sql} THEN true ELSE false END AS ${IS_DELETE} FROM ${relationOf(query)}`;
    usedColumns.push(...scope.sourceColumns(condition.node));
  }
  return { ...source, alias, query, relation: relationOf(query), usedColumns };
}
