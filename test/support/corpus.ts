// Tables and bitmaps that other engines wrote. They are kept outside the repository.
import { existsSync, readFileSync } from "node:fs";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { describe } from "vitest";

const folder = resolve(
  process.env.LAKEMERGE_CORPUS || fileURLToPath(new URL("../../../shared/corpus", import.meta.url)),
);

export function corpusPath(...parts: string[]) {
  return resolve(folder, ...parts);
}

/** What the refusal must name. */
const UNREAD = { "catalog-owned-preview": "catalogManaged" };

const UNWRITTEN = {
  "collations-table": "collation",
  "table-with-icebegCompatV2Enabled": "icebergCompat",
  table_with_liquid_clustering: "the feature liquid",
  "spark-variant-checkpoint": "variant",
  add_columns_with_defaults: "fixed",
  add_columns_with_defaults_in_struct: "fixed",
  trino_variant: "variant",
};

export function corpusTables() {
  return JSON.parse(readFileSync(corpusPath("tables.json"), "utf8")).map(({ format, open, rows }) => {
    const name = open.split("/")[1];
    const [location, root] = [corpusPath(open), corpusPath(format, name)];
    return { format, name, location, root, rows, unread: UNREAD[name], unwritten: UNWRITTEN[name] };
  });
}

/** Registers the suite only if the corpus is there. CI must not pass without it. */
export function describeWithCorpus(name: string, suite: () => void) {
  if (existsSync(corpusPath("tables.json"))) describe(name, suite);
  else if (process.env.CI) throw new Error(`There is no corpus at ${folder}; set LAKEMERGE_CORPUS`);
}
