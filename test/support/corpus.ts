// Tables and bitmaps that other engines wrote. They are kept outside the repository.
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { describe } from "vitest";

const folder = resolve(
  process.env.LAKEMERGE_CORPUS || fileURLToPath(new URL("../../../shared/corpus", import.meta.url)),
);

export function corpusPath(...parts: string[]) {
  return resolve(folder, ...parts);
}

/** Registers the suite only if the corpus is there. CI must not pass without it. */
export function describeWithCorpus(name: string, suite: () => void) {
  if (existsSync(corpusPath("tables.json"))) describe(name, suite);
  else if (process.env.CI) throw new Error(`There is no corpus at ${folder}; set LAKEMERGE_CORPUS`);
}
