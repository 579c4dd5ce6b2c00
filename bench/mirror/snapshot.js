// The first copy of a table, against COPY to a file and bare DuckDB making Parquet of that.
import path from "node:path";
import { queryPostgres } from "../../interop/servers/postgres.js";
import { copyToParquet, quote, withDuckDB } from "../support/duckdb.js";
import { median, timed } from "../support/measure.js";
import { count, printTable, verdict } from "../support/report.js";
import { runMirror, runPostgresProgram } from "./commands.js";

const MAX_RATIO = 2;
/** By name: a type that both engines know, and the value of row `n`. */
const COLUMNS = {
  id: ["bigint", "n"],
  customer: ["text", "md5(n::text)"],
  status: ["text", "(ARRAY['new', 'paid', 'sent'])[1 + n % 3]"],
  qty: ["integer", "n % 97"],
  total: ["decimal(12,2)", "(n % 100000) / 100.0"],
  weight: ["float8", "n / 7.0"],
  is_gift: ["boolean", "n % 5 = 0"],
  due: ["date", "date '2026-01-01' + n % 365"],
  placed: ["timestamptz", "timestamptz '2026-01-01' + n * interval '1.5 s'"],
  note: ["text", "CASE WHEN n % 4 = 0 THEN 'leave at door ' || n END"],
};

export async function snapshot({ uri, folder, copied, runs, formats }) {
  const columns = Object.entries(COLUMNS);
  await queryPostgres(
    uri,
    `CREATE TABLE orders AS SELECT ${columns.map(([name, [type, value]]) => `CAST(${value} AS ${type}) AS ${name}`).join(", ")}
     FROM generate_series(1, ${copied}) n; ALTER TABLE orders ADD PRIMARY KEY (id)`,
  );
  await queryPostgres(uri, "VACUUM FREEZE orders");
  const [csv, types] = [
    path.join(folder, "orders.csv"),
    columns.map(([name, [type]]) => `${name}: '${type}'`),
  ];
  const floor = async () => {
    await runPostgresProgram("psql", "--command", `\\copy orders TO ${quote(csv)} (FORMAT csv)`, uri);
    const rows = `FROM read_csv(${quote(csv)}, auto_detect = false, columns = {${types.join(", ")}})`;
    await withDuckDB((duckdb) => duckdb.run(copyToParquet(rows, path.join(folder, "orders.parquet"))));
  };
  const times = new Map(["floor", ...formats].map((name) => [name, []]));
  for (let run = 0; run < runs; run++) {
    times.get("floor").push((await timed(floor)).ms);
    for (const format of formats) {
      const job = { uri, folder, format, name: `${format}_${run}` };
      times.get(format).push((await timed(() => runMirror(job, "--once"))).ms);
      if (run === 0) await runMirror(job, "--verify");
      await runMirror(job, "--drop");
    }
  }
  const floorMs = median(times.get("floor"));
  printTable(
    `The copy of ${count(copied)} rows`,
    formats.map((format) => {
      const ms = median(times.get(format));
      return {
        Format: format,
        "Mirror, ms": count(ms),
        "COPY and DuckDB, ms": count(floorMs),
        Ratio: (ms / floorMs).toFixed(2),
        Target: verdict(ms <= MAX_RATIO * floorMs),
      };
    }),
  );
}
