// What histories share because it is dear to make: the engine, and a starting table of each layout.
import { mkdtempSync, readdirSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Lake } from "../../src/api/lake.js";
import { Runner } from "../../src/api/runner.js";
import { Engine } from "../../src/duckdb/engine.js";
import { parquetCodec } from "../../src/scan/parquet-codec.js";
import { present } from "../../src/errors.js";
import { Clusters } from "../../src/cluster/clusters.js";
import { Devices } from "../../src/tasks/probe/devices.js";
import { Catalogs } from "../../src/catalogs/catalogs.js";
import { Tables } from "../../src/catalogs/tables.js";
import { LocalStorage } from "../../src/storage/local.js";
import type { Storage } from "../../src/storage/storage.js";
import { type Ambient, systemAmbient } from "../../src/util/ambient.js";
import { featureOptions } from "../support/features.js";
import { SCHEMA } from "./model.js";
import { type Layout, LAYOUTS, STARTING_STATEMENTS } from "./plan.js";
import { Random } from "./random.js";

export const EPOCH_MS = Date.UTC(2026, 0, 1);

function entriesUnder(root: string) {
  return readdirSync(root, { recursive: true, withFileTypes: true }).map((entry) => ({
    location: join(entry.parentPath, entry.name),
    isFile: entry.isFile(),
  }));
}

export function filesUnder(root: string) {
  return entriesUnder(root).flatMap(({ location, isFile }) => (isFile ? [location] : []));
}

export class World {
  readonly #folder = realpathSync(mkdtempSync(join(tmpdir(), "lakemerge-simulation-")));
  /** By table: its files' content, and null for its folders. */
  readonly #starts = new Map<string, Map<string, Buffer | null>>();

  private constructor(readonly engine: Engine) {}

  static async create() {
    const world = new World(await Engine.start({ threads: 1 }));
    for (const layout of LAYOUTS) await world.#createTable(layout);
    return world;
  }

  /** A lake that has cached nothing, as in a new process. It needs no closing, since the engine is shared. */
  lake(storage: Storage = new LocalStorage(), ambient: Ambient = systemAmbient, filesPerTask = Infinity) {
    const { engine } = this;
    const context = { storage, ambient, parquet: parquetCodec(engine, storage) };
    const tables = new Tables(context);
    const catalogs = new Catalogs(context, tables);
    const devices = new Devices({ memoryBytes: 2 ** 26, gpuBytes: 0 });
    const clusters = new Clusters({ engine, storage, ambient });
    return new Lake(
      new Runner({
        ...context,
        engine,
        tables,
        catalogs,
        devices,
        clusters,
        writerGroup: storage,
        filesPerTask,
      }),
    );
  }

  /** Puts the table back as it started. A copy would not do, since Iceberg records absolute paths. */
  resetTable(layout: Layout) {
    const root = this.#rootOf(layout);
    const start = present(this.#starts.get(root));
    const isHint = (location: string) => location.endsWith("version-hint.text");
    for (const { location } of entriesUnder(root))
      if (!start.has(location) || isHint(location)) rmSync(location, { recursive: true, force: true });
    for (const [location, content] of start)
      if (content && isHint(location)) writeFileSync(location, content);
    return root;
  }

  async close() {
    await this.engine.close();
    rmSync(this.#folder, { recursive: true, force: true });
  }

  #rootOf(layout: Layout) {
    return join(this.#folder, `${layout.format}-${LAYOUTS.indexOf(layout)}`);
  }

  async #createTable(layout: Layout) {
    const root = this.#rootOf(layout);
    const random = new Random("starting table");
    const lake = this.lake(undefined, { ...systemAmbient, nowMs: () => EPOCH_MS, uuid: () => random.uuid() });
    const partitionBy = layout.isPartitioned ? ["p"] : [];
    const indexBy = layout.isIndexed ? ["id"] : [];
    const table = await lake.createTable(root, {
      ...featureOptions(layout),
      schema: SCHEMA,
      partitionBy,
      indexBy,
    });
    for (const statement of STARTING_STATEMENTS) await statement.run(lake, table, {});
    const contents = entriesUnder(root).map(
      ({ location, isFile }) => [location, isFile ? readFileSync(location) : null] as const,
    );
    this.#starts.set(root, new Map(contents));
  }
}
