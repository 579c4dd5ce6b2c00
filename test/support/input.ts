// One lake for a whole file of input tests, which read sources without writing a table where they can.
import { mkdtemp, realpath, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll } from "vitest";
import { connect, type FileSource, type Source } from "../../src/index.js";

export type ReadOptions = Omit<FileSource, "path">;

export async function inputBench() {
  const folder = await realpath(await mkdtemp(join(tmpdir(), "lakemerge-test-")));
  const lake = await connect({ threads: 1 });
  afterAll(async () => {
    await lake.close();
    await rm(folder, { recursive: true, force: true });
  });
  let tables = 0;
  const create = (options: { schema?: string; from?: Source }) =>
    lake.createTable(join(folder, `t${++tables}`), { format: "iceberg", ...options });
  const query = async (source: Source, statement = "FROM s") =>
    lake.query(statement, { tables: { s: source } });
  return {
    folder,
    create,
    query,
    async file(name: string, content: string | Buffer, options: ReadOptions = {}) {
      await writeFile(join(folder, name), content);
      return { path: join(folder, name), ...options };
    },
    /** The rows of a new table, in the order of its first column. */
    loaded: async (from: Source, schema?: string) =>
      query(await create({ schema, from }), "FROM s ORDER BY 1"),
  };
}
