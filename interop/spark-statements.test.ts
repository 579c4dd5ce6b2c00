// Queries and writes in Spark's dialect. Twin tables get the same text, one from us and one from Spark.
import { beforeAll, describe, expect, test } from "vitest";
import { connect, LakemergeError, type Row, type Table } from "../src/index.js";
import { printJson } from "../src/util/json.js";
import { PROPERTY_TIMEOUT, sample } from "../test/support/seeds.js";
import { sized } from "../test/support/turns.js";
import { spark } from "./harness/peers.js";
import { FORMATS, lake, SharedTable } from "./harness/shared-table.js";
import { ADMITS_LIMIT } from "./harness/spark-expressions.js";
import { randomStatement, STATEMENT_TABLE } from "./samples/random-spark-sql.js";
import { JOBS } from "./samples/spark-jobs.js";
import { QUERIES, TABLES } from "./samples/spark-queries.js";

const dialect = "spark";

function textsOf(rows: readonly Row[], isOrdered = false): string[] {
  const plain = (value: unknown): unknown =>
    value instanceof Map ? [...value] : Object.is(value, -0) ? "-0" : value;
  const texts = rows.map((row) =>
    printJson(Object.entries(row).map(([name, value]) => [name, typeof value, plain(value)])),
  );
  return isOrdered ? texts : texts.sort();
}

/** Any error of Spark's counts. One of ours must be meant for users. */
function failed(error: unknown): "fails" {
  if (error instanceof LakemergeError && !/__lm|Binder Error/.test(error.message)) return "fails";
  throw error;
}

describe("queries", () => {
  const tables: Record<string, Table> = {};
  beforeAll(async () => {
    for (const [name, { schema, rows }] of Object.entries(TABLES)) {
      const place = new SharedTable("iceberg");
      tables[name] = await place.create({ schema });
      await place.execute(`INSERT INTO target VALUES ${rows}`, { dialect });
      const casts = (await tables[name].describe()).columns.map((column) => column.name);
      await spark(`CREATE OR REPLACE TEMP VIEW ${name} AS SELECT typed.* FROM
        (SELECT CAST(struct(${casts.join()}) AS STRUCT<${schema}>) AS typed FROM VALUES ${rows} AS given(${casts.join()}))`);
    }
  });

  test.each(QUERIES)("%s", async (text) => {
    const isOrdered = /ORDER BY [^()]*(\(\w+\))?$/.test(text);
    const theirs = await spark(text).then(
      (rows) => textsOf(rows, isOrdered),
      () => "fails",
    );
    const ours = lake.query(text, { dialect, tables }).then((rows) => textsOf(rows, isOrdered));
    expect(await (theirs === "fails" ? ours.catch(failed) : ours)).toEqual(theirs);
  });
});

/** Our table has Spark's name for it in a statement, if that is a path. */
function inOurs(table: SharedTable, text: string): string {
  return text.replace(/\btarget\b/g, () => `${table.format}.\`${table.location}\``);
}

async function inSpark(table: SharedTable, text: string): Promise<void> {
  await spark(text.replace(/\btarget\b/g, () => table.sparkName));
}

const CASES = JOBS.flatMap((job) => (job.formats ?? FORMATS).map((format) => ({ ...job, format })));

test.each(CASES)("$name, on $format", async ({ format, steps }) => {
  const [ours, theirs] = [new SharedTable(format), new SharedTable(format)];
  const own = await connect({ dialect, threads: 2 });
  try {
    for (const step of steps) {
      const text = step.replace(/^FAILS /, "").replaceAll("<format>", format);
      const outcomes = await Promise.all([
        own.execute(inOurs(ours, text)).then(
          () => "runs",
          (error: unknown) => (step.startsWith("FAILS") ? failed(error) : String(error)),
        ),
        inSpark(theirs, text).then(
          () => "runs",
          (error: unknown) => (step.startsWith("FAILS") ? "fails" : String(error)),
        ),
      ]);
      expect(outcomes, text).toEqual(step.startsWith("FAILS") ? ["fails", "fails"] : ["runs", "runs"]);
      if (text.includes("target") && !/^create.* view/is.test(text))
        expect(textsOf(await ours.ourRows()), text).toEqual(textsOf(await theirs.ourRows()));
    }
    expect(textsOf(await ours.sparkRows())).toEqual(textsOf(await theirs.sparkRows()));
  } finally {
    await own.close();
    await spark("RESET spark.sql.sources.partitionOverwriteMode");
  }
});

test.each(FORMATS)(
  "random statements on %s leave Spark's rows, or are refused",
  PROPERTY_TIMEOUT,
  async (format) => {
    const [ours, theirs] = [new SharedTable(format), new SharedTable(format)];
    for (const table of [ours, theirs]) {
      await table.create({ schema: STATEMENT_TABLE.schema });
      await table.execute(`INSERT INTO target VALUES ${STATEMENT_TABLE.rows}`, { dialect });
    }
    const texts = sample(randomStatement, sized(12, 200), FORMATS.indexOf(format));
    let applied = 0;
    for (const text of texts) {
      const error = await lake.execute(inOurs(ours, text), { dialect }).then(
        () => undefined,
        (thrown: Error) => thrown,
      );
      if (error && failed(error) && ADMITS_LIMIT.test(error.message)) continue;
      const theirError = await inSpark(theirs, text).then(() => undefined, String);
      expect(error === undefined, `${text}\n${error?.message}\n${theirError}`).toBe(theirError === undefined);
      expect(textsOf(await ours.ourRows()), text).toEqual(textsOf(await theirs.ourRows()));
      applied += Number(!error);
    }
    expect(applied).toBeGreaterThan(texts.length / 2);
    expect(textsOf(await ours.sparkRows())).toEqual(textsOf(await theirs.sparkRows()));
  },
);

test("Spark's history shows the note that SET gave", async () => {
  const table = new SharedTable("delta");
  await table.create({ schema: "id INT" });
  const script = "SET spark.databricks.delta.commitInfo.userMetadata=late-Fix; INSERT INTO target VALUES (1)";
  await lake.script(inOurs(table, script), { dialect });
  expect(await spark(`DESCRIBE HISTORY ${table.sparkName} LIMIT 1`)).toMatchObject([
    { userMetadata: "late-Fix" },
  ]);
});
