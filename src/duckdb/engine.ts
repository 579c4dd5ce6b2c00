import os from "node:os";
import path from "node:path";
import { DuckDBInstance } from "@duckdb/node-api";
import { InvalidInputError, invalidOption, messageOf } from "../errors.js";
import { hasBackslash } from "../storage/locations.js";
import {
  makeTempFolder,
  newTempFolderPath,
  removeTempFolder,
  sweepTempFolders,
} from "../storage/temp-folders.js";
import { bytesOf } from "../util/sizes.js";
import { Session } from "./session.js";
import { SPARK_FUNCTION, STABLE_ERROR } from "./spark/names.js";
import { registerTextFunctions } from "./text-functions.js";
import { VARIANT_FUNCTIONS } from "./variants.js";

export interface EngineOptions {
  readonly memoryLimit?: string;
  readonly threads?: number;
  readonly tempDir?: string;
}

const SETTINGS = [
  "TimeZone = 'UTC'",
  "Calendar = 'gregorian'",
  "enable_geoparquet_conversion = false",
  // It caches no local bytes, yet keeps an entry for every file that was ever read.
  "enable_external_file_cache = false",
  // A division by zero is then an error, and no infinity that a write would store.
  "ieee_floating_point_ops = false",
];

async function addSparkFunctions(database: DuckDBInstance): Promise<void> {
  const functions = await (await import("./spark/functions.js")).sparkFunctions();
  const connection = await database.connect();
  registerTextFunctions(connection, functions);
  await connection.run(
    `CREATE MACRO ${STABLE_ERROR}(words) AS CAST(${SPARK_FUNCTION}('error', words, '') AS "NULL")`,
  );
  connection.closeSync();
}

async function startDatabase(
  { memoryLimit, threads }: EngineOptions,
  tempFolder: string,
): Promise<DuckDBInstance> {
  const database = await DuckDBInstance.create(":memory:", {
    autoinstall_known_extensions: "false",
    autoload_known_extensions: "false",
    temp_directory: path.join(tempFolder, "spill"),
    ...(memoryLimit === undefined ? {} : { memory_limit: memoryLimit }),
    ...(threads === undefined ? {} : { threads: String(threads) }),
  }).catch((cause: unknown) => {
    throw new InvalidInputError("INVALID_OPTION", `Cannot start with these options: ${messageOf(cause)}`, {
      cause,
    });
  });
  const connection = await database.connect();
  await connection.run(SETTINGS.map((setting) => `SET GLOBAL ${setting}`).join("; "));
  registerTextFunctions(connection, VARIANT_FUNCTIONS);
  connection.closeSync();
  return database;
}

/** One DuckDB in this process: its threads, its memory budget and the folder that it spills to. */
export class Engine {
  readonly #sessions = new Set<Session>();
  readonly #oddFiles: Session["oddFiles"] = new Map();
  /** It runs beside the first statement. */
  readonly #sweep: Promise<void>;
  #sparkFunctions: Promise<void> | undefined;
  #closed = false;

  private constructor(
    private readonly database: Promise<DuckDBInstance>,
    readonly tempFolder: string,
    private readonly memory: number,
    private readonly threads: number,
  ) {
    this.#sweep = sweepTempFolders(path.dirname(tempFolder));
  }

  static async start({ memoryLimit, threads, tempDir }: EngineOptions): Promise<Engine> {
    const tempFolder = newTempFolderPath(tempDir);
    // DuckDB takes it for a slash in some paths, and would leave rows in another folder.
    if (hasBackslash(tempFolder))
      throw invalidOption(
        `The path of tempDir (--temp-dir) must hold no backslash: ${path.dirname(tempFolder)}`,
      );
    const database = startDatabase({ memoryLimit, threads }, tempFolder);
    // It starts on another thread while a table is opened, unless it may yet refuse an option.
    if (memoryLimit === undefined && threads === undefined) database.catch(() => undefined);
    else await database;
    await makeTempFolder(tempFolder);
    const memory = memoryLimit === undefined ? Infinity : bytesOf(memoryLimit);
    return new Engine(database, tempFolder, memory, threads ?? os.availableParallelism());
  }

  assertOpen(): void {
    if (this.#closed) throw new InvalidInputError("CLOSED", "The lake is closed");
  }

  /** The caller must close it. */
  async openSession(signal?: AbortSignal): Promise<Session> {
    const database = await this.database;
    this.assertOpen();
    const session = new Session(
      await database.connect(),
      this.tempFolder,
      this.memory / this.threads,
      this.threads,
      this.#oddFiles,
      () => this.#sessions.delete(session),
      (given) => this.openSession(given),
      () => (this.#sparkFunctions ??= addSparkFunctions(database)),
    );
    session.signal = signal;
    this.#sessions.add(session);
    return session;
  }

  async withSession<T>(work: (session: Session) => Promise<T>, signal?: AbortSignal): Promise<T> {
    const session = await this.openSession(signal);
    try {
      return await work(session);
    } finally {
      await session.close();
    }
  }

  async close(): Promise<void> {
    if (this.#closed) return;
    this.#closed = true;
    await Promise.all([...this.#sessions].map((session) => session.close()));
    (await this.database.catch(() => undefined))?.closeSync();
    removeTempFolder(this.tempFolder);
    await this.#sweep;
  }
}
