// What a table demands of every new row: generated columns, and constraints.
import { raiseSql } from "../duckdb/failures.js";
import { quoteName, quoteText } from "../duckdb/quote.js";
import { storedValue } from "../duckdb/strict-cast.js";
import { engineType } from "../duckdb/types.js";
import { invalidSchema } from "../errors.js";
import { type Translation, translateSparkSql } from "../sql/spark/stored.js";
import type { Check } from "../table/definition.js";
import type { Field, Schema } from "../table/schema.js";

/** What has rules. */
export interface RowRules {
  readonly schema: Schema;
  readonly checks: readonly Check[];
}

/** A condition on the table's columns, unqualified, and words for a row of which it is not true. */
export interface RowTest {
  readonly sql: string;
  readonly columns: Schema;
  readonly failure: string;
}

function generation(schema: Schema, { name, type, generatedAs = "NULL" }: Field): Translation {
  const translation = translateSparkSql(generatedAs, schema, type, `the generated column "${name}"`);
  if (translation.readsClock || translation.columns.some((column) => column.generatedAs !== undefined))
    throw invalidSchema(
      `The generated column "${name}" can depend neither on the clock nor on a generated column`,
    );
  return translation;
}

export function checkTest(schema: Schema, { name, expression }: Check): RowTest {
  const owner = `the constraint "${name}"`;
  const { sql, columns } = translateSparkSql(expression, schema, { kind: "boolean" }, owner);
  return { sql, columns, failure: `fails ${owner}: ${expression}` };
}

/** The columns that a rule computes or reads. It fails on a rule that we cannot translate. */
export function ruledColumns({ schema, checks }: RowRules): Set<Field> {
  return new Set([
    ...checks.flatMap((check) => checkTest(schema, check).columns),
    ...schema.flatMap((column) =>
      column.generatedAs === undefined ? [] : [column, ...generation(schema, column).columns],
    ),
  ]);
}

function shown(value: string): string {
  return `coalesce(left(CAST(${value} AS VARCHAR), 100), 'NULL')`;
}

function violation({ columns, failure }: Omit<RowTest, "sql">): string {
  const values = [...new Set(columns)].map(
    ({ name }) => `${quoteText(`${name} = `)} || ${shown(quoteName(name))}`,
  );
  const row = values.length > 0 ? `concat('A row with ', concat_ws(', ', ${values.join(", ")}))` : "'A row'";
  return raiseSql("CHECK_VIOLATION", row, quoteText(` ${failure}`));
}

/** SQL for the value, which fails the query on a row that fails a test. Unlike in SQL, NULL fails too. */
export function tested(value: string, tests: readonly RowTest[]): string {
  const failures = tests.map((test) => `WHEN ${test.sql} IS NOT TRUE THEN ${violation(test)}`);
  return `CASE ${failures.join(" ")} ELSE ${value} END`;
}

/** A generated column arrives as NULL unless it was given. */
function generatedValue(schema: Schema, column: Field): string {
  const { sql, columns } = generation(schema, column);
  const given = quoteName(column.name);
  const value = storedValue({ sql, type: engineType(column.type) }, column, { path: [column.name] });
  const failure = `does not agree with its generated column: ${column.generatedAs ?? ""}`;
  return tested(value, [
    { sql: `(${given} IS NULL OR ${given} = ${value})`, columns: [column, ...columns], failure },
  ]);
}

/** See `Plan.rowSteps`. */
export function rowSteps({ schema, checks }: RowRules, ownTests: readonly RowTest[]): string[][] {
  const names = schema.map(({ name }) => quoteName(name));
  const tests = [...checks.map((check) => checkTest(schema, check)), ...ownTests];
  const steps: string[][] = [];
  if (schema.some((column) => column.generatedAs !== undefined)) {
    steps.push(
      schema.map((column) =>
        column.generatedAs === undefined ? quoteName(column.name) : generatedValue(schema, column),
      ),
    );
  }
  // On a column and not in a filter, which DuckDB could move down to rows that are not taken.
  if (tests.length > 0) steps.push(names.map((name, index) => (index === 0 ? tested(name, tests) : name)));
  return steps;
}
