// Evaluates Spark SQL expressions in Spark and through our translator, and lists where the two differ.
import { afterAll, expect } from "vitest";
import { Engine } from "../../src/duckdb/engine.js";
import { isValueFailure } from "../../src/duckdb/failures.js";
import { castText } from "../../src/duckdb/literals.js";
import { messageOf } from "../../src/errors.js";
import { translateSparkSql } from "../../src/sql/spark/stored.js";
import type { DataType, Field } from "../../src/table/schema.js";
import { COLUMNS, FAILS, type SampleColumn } from "../samples/spark-sql.js";
import { spark } from "./peers.js";

type Outcome = string | number | null | typeof FAILS;
export type SampleRow = readonly (string | undefined)[];

const STRING: DataType = { kind: "string" };
const SCHEMA = COLUMNS.map(({ field }) => field);
export const ADMITS_LIMIT = /as Spark does|before rounding|overflows (BIG)?INT/;

export async function sampleSession() {
  const engine = await Engine.start({ threads: 1 });
  afterAll(() => engine.close());
  return engine.openSession();
}

type Session = Awaited<ReturnType<typeof sampleSession>>;

/** Results are compared as text, which shows a decimal's scale too. Floats are compared as doubles. */
export function translate(text: string, schema: readonly Field[] = SCHEMA) {
  const as = (whole: string, type = STRING) => translateSparkSql(whole, schema, type, "a test");
  const typeSql = as(`typeof(${text}\n)`).sql;
  const isDouble = /'(float|double)'/.test(typeSql);
  const value = isDouble ? as(text, { kind: "double" }) : as(`CAST((${text}\n) AS STRING)`);
  return { text, isDouble, typeSql, ...value };
}

export type Translated = ReturnType<typeof translate>;

/** For each row, the outcome of each expression. `try_to_binary` turns any error inside it into NULL. */
export async function inSpark(
  expressions: readonly Pick<Translated, "text" | "isDouble">[],
  from: string,
): Promise<Outcome[][]> {
  const caught = expressions.map(({ text, isDouble }) => {
    const value = isDouble ? `CAST((${text}\n) AS DOUBLE)` : `(${text}\n)`;
    return `try_to_binary(coalesce('=' || CAST(${value} AS STRING), 'null'), 'utf-8')`;
  });
  const rows = await spark(`SELECT array(${caught.join(", ")}) AS outcomes FROM ${from}`);
  return rows.map(({ outcomes }) =>
    (outcomes as (Uint8Array | null)[]).map((bytes, index) => {
      const text = bytes && Buffer.from(bytes).toString();
      if (!text?.startsWith("=")) return text === null ? FAILS : null;
      return expressions[index]?.isDouble ? Number(text.slice(1)) : text.slice(1);
    }),
  );
}

/** Tries the rows together, and halves them to find those that fail. */
async function inDuckDb(session: Session, sql: string, ids: readonly number[]): Promise<unknown[]> {
  if (ids.length === 0) return [];
  try {
    const rows = await session.rows(
      `SELECT ${sql} AS value FROM sample WHERE list_contains([${ids.join()}], id)`,
    );
    return rows.map(({ value }) => value);
  } catch (error) {
    if (!isValueFailure(error)) return ids.map(() => `the unfit error ${messageOf(error)}`);
    if (ids.length === 1) return [error];
    const half = ids.length >> 1;
    return [
      ...(await inDuckDb(session, sql, ids.slice(0, half))),
      ...(await inDuckDb(session, sql, ids.slice(half))),
    ];
  }
}

export interface Sample {
  readonly session: Session;
  /** Spark's rows. Ours are in the table `sample`, numbered from 0 in the same order. */
  readonly from: string;
  readonly rows: readonly unknown[];
}

/** `mayFail` says whether we may raise this error for a row that Spark has a value for. */
export async function differences(
  sample: Sample,
  expressions: readonly Translated[],
  mayFail: (text: string, error: Error) => boolean = () => false,
): Promise<string[]> {
  const { session, from, rows } = sample;
  const typed = expressions.map(({ text }) => ({ text: `typeof(${text}\n)`, isDouble: false }));
  const outcomes = await inSpark([...expressions, ...typed], from).catch(messageOf);
  if (typeof outcomes === "string") {
    const half = expressions.length >> 1;
    // Spark may lift a part of BETWEEN or nullif out of what catches its error. Then one row fails them all.
    if (half === 0 && outcomes.includes("SQLSTATE: 22")) {
      const ours = await inDuckDb(session, expressions[0]!.sql, [...rows.keys()]);
      if (ours.some((value) => value instanceof Error)) return [];
    }
    if (half === 0) return [`${expressions[0]?.text}: only Spark refuses it: ${outcomes.slice(0, 200)}`];
    const first = await differences(sample, expressions.slice(0, half), mayFail);
    return [...first, ...(await differences(sample, expressions.slice(half), mayFail))];
  }
  expect(outcomes).toHaveLength(rows.length);
  const found: string[] = [];
  for (const [column, { text, sql, typeSql }] of expressions.entries()) {
    const type = String(outcomes[0]?.[expressions.length + column]);
    if (!typeSql.includes(`'${type}'`)) found.push(`${text} is ${type} in Spark, and ${typeSql} here`);
    const theirs = outcomes.map((row) => row[column]);
    const ids = [...theirs.keys()];
    const batches = [
      ids.filter((id) => theirs[id] !== FAILS),
      ...ids.filter((id) => theirs[id] === FAILS).map((id) => [id]),
    ];
    const own: string[] = [];
    for (const batch of batches) {
      const ours = await inDuckDb(session, sql, batch);
      for (const [place, id] of batch.entries()) {
        const [our, their] = [ours[place], theirs[id]];
        if (our instanceof Error ? their === FAILS || mayFail(text, our) : Object.is(our, their)) continue;
        const shown = [JSON.stringify(rows[id]), their, our].map((part) =>
          Object.is(part, -0) ? "-0" : String(part).slice(0, 200),
        );
        own.push(`${text} on ${shown[0]}: Spark gives ${shown[1]}, and we give ${shown[2]}`);
      }
    }
    found.push(...own.slice(0, 3));
  }
  return found;
}

export async function sampleOf(
  session: Session,
  columns: readonly SampleColumn[],
  rows: readonly SampleRow[],
): Promise<Sample> {
  const names = columns.map(({ field }) => field.name).join();
  const ourRows = rows.map(
    (row, id) => `(${id}, ${columns.map(({ field }, at) => castText(row[at], field.type)).join()})`,
  );
  await session.run(
    `CREATE OR REPLACE TABLE sample AS FROM (VALUES ${ourRows.join()}) AS given(id, ${names})`,
  );
  const hex = (text?: string) => (text === undefined ? "NULL" : `X'${Buffer.from(text).toString("hex")}'`);
  const typed = columns.map(
    ({ field, sparkType }) => `CAST(string(${field.name}) AS ${sparkType}) AS ${field.name}`,
  );
  const from = `(SELECT ${typed.join()} FROM VALUES ${rows.map((row) => `(${row.map(hex).join()})`).join()} AS given(${names}))`;
  return { session, from, rows };
}
