// TPC-H's table `lineitem` as Parquet files, from tpchgen-cli.
import { execFileSync } from "node:child_process";
import { existsSync, renameSync } from "node:fs";
import path from "node:path";
import { installPins } from "../peers/run-peer.js";
import { readParquet, withDuckDB } from "./duckdb.js";
import { cacheFolder, FILES } from "./orders.js";

const ROWS_PER_SCALE = 6_000_000;

/** It has about as many rows as asked for. */
export async function prepareLineitem(roughRows) {
  const folder = cacheFolder(`lineitem-${roughRows}`);
  const generated = path.join(folder, "generated");
  if (!existsSync(generated)) {
    const program = path.join(path.dirname(installPins("native").python), "tpchgen-cli");
    const options = {
      "scale-factor": roughRows / ROWS_PER_SCALE,
      tables: "lineitem",
      parts: FILES,
      compression: "ZSTD(1)",
      "output-dir": `${generated}.partial`,
    };
    execFileSync(program, [
      "parquet",
      ...Object.entries(options).map(([name, value]) => `--${name}=${value}`),
    ]);
    renameSync(`${generated}.partial`, generated);
  }
  const files = Array.from({ length: FILES }, (_, part) =>
    path.join(generated, "lineitem", `lineitem.${part + 1}.parquet`),
  );
  return withDuckDB(async (duckdb) => {
    const rowsOf = async (query) => (await duckdb.runAndReadAll(query)).getRows();
    const [[rows]] = await rowsOf(`SELECT count(*) FROM ${readParquet(files)}`);
    const columns = await rowsOf(`DESCRIBE FROM ${readParquet(files)}`);
    return {
      rows: Number(rows),
      folder,
      files,
      schema: columns.map(([name, type]) => `${name} ${type}`).join(", "),
    };
  });
}
