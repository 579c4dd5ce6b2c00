// The columns of `orders`, in very many files. The key is no partition column, so only a file's own range rules it out.
import path from "node:path";
import { cachedParquet, cacheFolder, orderRows, SCHEMA } from "./orders.js";
import { cachedTable } from "./tables.js";

export const ROWS_PER_FILE = 3;
const FILES_PER_COMMIT = 1000;

export function rowsFor(ids, revision) {
  return `SELECT *, (id // ${ROWS_PER_FILE} % ${FILES_PER_COMMIT})::INTEGER AS part FROM (${orderRows(ids, revision)})`;
}

export async function prepareManyFiles(format, files, rebuild) {
  const folder = cacheFolder(`${files}-files`);
  const location = path.join(folder, format);
  await cachedTable(location, rebuild, async (lake) => {
    const table = await lake.createTable(location, {
      format,
      schema: `${SCHEMA}, part INTEGER`,
      partitionBy: ["part"],
    });
    for (let first = 0; first < files; first += FILES_PER_COMMIT) {
      const [start, end] = [first, Math.min(first + FILES_PER_COMMIT, files)].map(
        (file) => file * ROWS_PER_FILE,
      );
      await table.append(await cachedParquet(folder, rowsFor(`FROM range(${start}, ${end}) AS ids(id)`, 0)));
    }
  });
  return location;
}
