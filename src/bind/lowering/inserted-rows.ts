// For the INSERTs that must know their rows before they know their clauses: those with PARTITION or ON CONFLICT.
import { quoteName } from "../../duckdb/quote.js";
import { strictCast, type TypedValue } from "../../duckdb/strict-cast.js";
import { InvalidInputError, present, UnsupportedFeatureError } from "../../errors.js";
import { translateSparkSql } from "../../sql/spark/stored.js";
import type { Statement } from "../../sql/tree.js";
import { type Field, requireNamed, type Schema } from "../../table/schema.js";
import type { Snapshot } from "../../table/snapshot.js";
import { SOURCE_ROW } from "../../tasks/plan.js";
import { ClauseBinder } from "../clauses.js";
import { defaultSql } from "../defaults.js";
import { bindSource, stageSource } from "../source.js";
import type { Workspace } from "../workspace.js";

export interface InsertedRows {
  /** It has all the table's columns under their names, in their types, and `SOURCE_ROW`. */
  readonly query: string;
  /** Those that the statement gives. */
  readonly given: Schema;
  readonly label: string;
}

/** `constants` are the columns that the source lacks. */
export async function insertedRows(
  context: Workspace,
  statement: Statement,
  table: Snapshot,
  constants: ReadonlyMap<Field, TypedValue> = new Map(),
): Promise<InsertedRows> {
  const { session, inputs } = context;
  if (statement.evolvesSchema)
    throw new UnsupportedFeatureError(
      "Schema evolution is not supported with ON CONFLICT, a PARTITION's values or dynamic partitions",
    );
  const schema = table.schema.filter((column) => !constants.has(column));
  const clause = present(statement.clauses.at(-1));
  const named = clause.action.kind === "byPosition" ? (clause.action.columns ?? []) : [];
  const twice = named.find((name) => constants.has(requireNamed(table.schema, name, "The table")));
  if (twice !== undefined)
    throw new InvalidInputError(
      "INVALID_STATEMENT",
      `"${twice}" is in both PARTITION and the list of columns`,
    );
  const insertion = {
    ...statement,
    source: present(statement.source),
    clauses: [clause],
    conflict: undefined,
  };
  const staged = await stageSource(session, inputs, insertion, { schema, format: table.format });
  const source = await bindSource(context, insertion, staged, {
    schema,
    key: table.key,
    givenTypes: undefined,
  });
  const { targetAlias } = statement;
  const binder = new ClauseBinder({
    ...{ session, inputs, schema, source, statement, targetAlias, format: table.format },
    ...{ visible: schema, added: [], preferred: [], sequences: new Map() },
  });
  const settings = await binder.insertedValues(clause.action);
  const values = new Map([
    ...constants,
    ...settings.map(({ path, value }) => [present(path[0]), value] as const),
  ]);
  if (values.size < constants.size + settings.length)
    throw new InvalidInputError("INVALID_STATEMENT", "A column is listed more than once");
  const select = (sqlOf: (column: Field) => string): string =>
    `SELECT ${table.schema.map((column) => `${sqlOf(column)} AS ${quoteName(column.name)}`).join(", ")}, ${SOURCE_ROW}`;
  const plain = select((column) => {
    const value = values.get(column);
    return value ? strictCast(value, column, { path: [column.name] }) : defaultSql(column);
  });
  const generated = select(({ name, type, generatedAs }) =>
    generatedAs === undefined
      ? quoteName(name)
      : `coalesce(${quoteName(name)}, ${translateSparkSql(generatedAs, table.schema, type, `the generated column "${name}"`).sql})`,
  );
  return {
    query: `${generated} FROM (${plain} FROM ${source.relation})`,
    given: table.schema.filter((column) => values.has(column)),
    label: source.label,
  };
}
