// A database of its own for one test, and its mirror in the folder where Spark's catalogs look.
import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import pg from "pg";
import { expect, inject, onTestFinished, vi } from "vitest";
import type { MirrorOptions, MirrorStatus, MirrorWarning, Row } from "../../src/index.js";
import { queryPostgres } from "../servers/postgres.js";
import { spark } from "./peers.js";
import { type Format, lake } from "./shared-table.js";

const CLI = fileURLToPath(new URL("../../dist/cli.js", import.meta.url));

export function eventually<T>(check: () => T | Promise<T>): Promise<T> {
  return vi.waitFor(check, { timeout: 60_000, interval: 100 });
}

/** As text, in an order that depends on nothing but the rows. */
export function linesOf(rows: readonly Row[]): string[] {
  const text = (_: string, value: unknown) =>
    typeof value === "bigint" || typeof value === "number" ? String(value) : value;
  return rows.map((row) => JSON.stringify(Object.entries(row).sort(), text)).sort();
}

/** The command, in a process of its own. */
export function startCommand(args: readonly string[], env: NodeJS.ProcessEnv = {}) {
  const child = spawn(process.execPath, [CLI, "mirror", ...args], { env: { ...process.env, ...env } });
  const ended = once(child, "close").then(([code]) => code as number | null);
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"] as const) child[name].on("data", (text) => (output[name] += text));
  const stop = (signal: NodeJS.Signals = "SIGKILL") => (child.kill(signal), ended);
  onTestFinished(() => void stop());
  return { output, ended, stop, child };
}

/** The tables of one job. */
export class MirrorFolder {
  readonly name = `m${randomBytes(4).toString("hex")}`;
  readonly into = join(inject("warehouse"), this.name);
  readonly warnings: MirrorWarning[] = [];

  constructor(
    readonly format: Format,
    readonly job: MirrorOptions,
  ) {}

  get options(): MirrorOptions {
    return {
      into: this.into,
      format: this.format,
      onWarning: (warning) => this.warnings.push(warning),
      ...this.job,
    };
  }

  run(options: MirrorOptions) {
    return lake.mirror({ ...this.options, ...options });
  }

  sync(options: MirrorOptions = {}) {
    return this.run({ once: true, ...options });
  }

  /** Runs until the test ends, or until `stop`. */
  start(options: MirrorOptions = {}) {
    const stopping = new AbortController();
    const running = {
      status: undefined as MirrorStatus | undefined,
      ended: this.run({
        batchTime: "100ms",
        signal: stopping.signal,
        onStatus: (status) => (running.status = status),
        ...options,
      }),
      stop: () => (stopping.abort(), running.ended),
    };
    running.ended.catch(() => undefined);
    onTestFinished(() =>
      running.stop().then(
        () => undefined,
        () => undefined,
      ),
    );
    return running;
  }

  /** Takes the messages of the warnings with this code. */
  takeWarnings(code: MirrorWarning["code"]): string[] {
    return this.warnings.splice(0).flatMap((warning) => (warning.code === code ? warning.message : []));
  }

  /** `name` has dots between its folders. */
  open(name: string) {
    return lake.openTable(join(this.into, ...name.split(".")));
  }

  async rows(name: string, query = "FROM t"): Promise<Row[]> {
    return lake.query(query, { tables: { t: await this.open(name) } });
  }

  sparkName(name: string): string {
    return this.format === "iceberg"
      ? `iceberg.${this.name}.${name}`
      : `delta.\`${join(this.into, ...name.split("."))}\``;
  }

  sparkRows(name: string, columns = "*"): Promise<Row[]> {
    return spark(`SELECT ${columns} FROM ${this.sparkName(name)}`);
  }
}

export class SourceDatabase {
  private constructor(readonly uri: string) {}

  static async create(setUp: string, server = inject("servers").postgres): Promise<SourceDatabase> {
    const name = `d${randomBytes(4).toString("hex")}`;
    await queryPostgres(server, `CREATE DATABASE ${name}`);
    const database = new SourceDatabase(server.replace(/postgres$/, name));
    // Its slots go with it, once no reader is left.
    onTestFinished(
      async () => void (await eventually(() => queryPostgres(server, `DROP DATABASE ${name} WITH (FORCE)`))),
    );
    await database.run(setUp);
    return database;
  }

  /** Each in a transaction of its own. Returns the last one's rows. */
  async run(...statements: string[]): Promise<Row[]> {
    const client = new pg.Client(this.uri);
    await client.on("error", () => undefined).connect();
    try {
      let rows: Row[] = [];
      for (const statement of statements) rows = [await client.query(statement)].flat().at(-1)?.rows ?? [];
      return rows;
    } finally {
      await client.end();
    }
  }

  /** For a transaction that stays open. */
  async session(): Promise<pg.Client> {
    const client = new pg.Client(this.uri);
    await client.on("error", () => undefined).connect();
    onTestFinished(() => client.end());
    return client;
  }

  slots(): Promise<Row[]> {
    return this.run(
      "SELECT slot_name AS name, (confirmed_flush_lsn - '0/0')::float8 AS confirmed FROM pg_replication_slots WHERE database = current_database()",
    );
  }

  mirror(format: Format, job: MirrorOptions = {}): MirrorFolder {
    return new MirrorFolder(format, { source: this.uri, ...job });
  }

  /** For columns of integers and text. */
  async expectMirrored(mirror: MirrorFolder, table: string, { inSpark = false } = {}): Promise<void> {
    const expected = linesOf(await this.run(`SELECT * FROM ${table}`));
    expect(linesOf(await mirror.rows(`public.${table}`)), table).toEqual(expected);
    if (inSpark)
      expect(linesOf(await mirror.sparkRows(`public.${table}`)), `${table} in Spark`).toEqual(expected);
  }
}
