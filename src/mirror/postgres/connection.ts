// One connection to the source database, with the settings that make its values' text exact.
import type { Client, Connection as Wire, Submittable } from "pg";
import { isEncryptionDeclined, type PostgresTarget, stateOf } from "../../catalogs/postgres-uri.js";
import { StorageError, UnsupportedFeatureError } from "../../errors.js";
import { networkReason } from "../../storage/network.js";
import { withoutSecrets } from "../../util/secrets.js";

const CONNECT_TIMEOUT_MS = 10_000;
const KEEPALIVE_MS = 30_000;

/** A lost connection, a deadlock, a lack of room, a slot or lock that is taken, or a shutdown. */
const TRANSIENT_STATES = /^(08|40|53[^4]|55006|55P03|57)/;
const DENIAL_STATES = /^(28|42501)/;

/** Those that the server does not know are left out. */
const SETTINGS = {
  DateStyle: "ISO",
  TimeZone: "UTC",
  IntervalStyle: "postgres",
  bytea_output: "hex",
  extra_float_digits: "3",
  search_path: "",
  standard_conforming_strings: "on",
  // A policy would hide rows from the copy in silence. This makes it an error.
  row_security: "off",
  jit: "off",
  default_transaction_read_only: "off",
  synchronous_commit: "local",
  statement_timeout: "0",
  transaction_timeout: "0",
  idle_session_timeout: "0",
  idle_in_transaction_session_timeout: "0",
  // So that the server frees the slot soon after our machine has died.
  tcp_keepalives_idle: "30",
  tcp_keepalives_interval: "10",
  tcp_keepalives_count: "3",
};

type CopyWire = Wire & { sendCopyFromChunk(chunk: Buffer): void; endCopyFrom(): void };

export function lsnOf(text: string): bigint {
  const [high = "0", low = "0"] = text.split("/");
  return (BigInt(`0x${high}`) << 32n) + BigInt(`0x${low}`);
}

export function lsnText(position: bigint): string {
  return `${(position >> 32n).toString(16)}/${(position & 0xffffffffn).toString(16)}`.toUpperCase();
}

/** The server's SQLSTATE behind one of our errors. */
export function stateBehind(error: unknown): string | undefined {
  return error instanceof StorageError ? stateOf(error.cause) : undefined;
}

function failureOf({ url, secrets }: PostgresTarget, cause: unknown): StorageError {
  const [state, reason] = [stateOf(cause), withoutSecrets(networkReason(cause), secrets)];
  const subject = `PostgreSQL at ${url.host}${url.pathname}`;
  if (DENIAL_STATES.test(state ?? "") || reason.startsWith("SASL"))
    return new StorageError("ACCESS_DENIED", `${subject} refused: ${reason}`, { cause });
  return state === undefined || TRANSIENT_STATES.test(state)
    ? new StorageError("UNAVAILABLE", `${subject} is unavailable: ${reason}`, { cause })
    : new StorageError("REQUEST_REFUSED", `${subject} refused: ${reason}`, { cause });
}

async function connectedClient(
  target: PostgresTarget,
  replicates: boolean,
  [ssl, ...others] = target.encryptions,
): Promise<Client> {
  const { default: pg } = await import("pg").catch(() => {
    throw new UnsupportedFeatureError("A mirror of PostgreSQL needs a driver: npm install pg");
  });
  const client = new pg.Client({
    connectionString: target.url.href,
    ssl,
    application_name: "lakemerge",
    connectionTimeoutMillis: target.connectTimeoutMs ?? CONNECT_TIMEOUT_MS,
    keepAlive: true,
    keepAliveInitialDelayMillis: KEEPALIVE_MS,
    ...(replicates && { replication: "database" }),
  });
  try {
    // Without a listener, a connection that breaks would end the process.
    await client.on("error", () => undefined).connect();
    return client;
  } catch (error) {
    client.connection.stream.destroy();
    if (isEncryptionDeclined(error) && others.length > 0) return connectedClient(target, replicates, others);
    throw failureOf(target, error);
  }
}

export class Connection {
  /** Called if it breaks, also between statements. */
  onLost: ((error: StorageError) => void) | undefined;
  /** The driver takes one statement at a time. */
  #queue: Promise<unknown> = Promise.resolve();

  private constructor(
    private readonly client: Client,
    private readonly target: PostgresTarget,
    private readonly signal: AbortSignal,
  ) {
    client.on("error", (error) => this.onLost?.(failureOf(target, error)));
    signal.addEventListener("abort", this.cut);
  }

  /** Aborting the signal cuts it. */
  static async open(
    target: PostgresTarget,
    signal: AbortSignal,
    { replicates = false } = {},
  ): Promise<Connection> {
    const connection = new Connection(await connectedClient(target, replicates), target, signal);
    const values = Object.entries(SETTINGS).map(([name, value]) => `('${name}', '${value}')`);
    try {
      signal.throwIfAborted();
      await connection.rows(
        `SELECT pg_catalog.set_config(name, value, false) FROM (VALUES ${values.join(", ")}) given (name, value)
         WHERE pg_catalog.current_setting(name, true) IS NOT NULL`,
      );
      return connection;
    } catch (error) {
      connection.cut();
      throw error;
    }
  }

  /** The socket, for a COPY that goes both ways. */
  get wire(): CopyWire {
    return this.client.connection as CopyWire;
  }

  rows<T = Record<string, string>>(text: string, values?: unknown[], timeoutMs?: number): Promise<T[]> {
    const query = { text, values, query_timeout: timeoutMs };
    const result = this.#queue.then(() => this.client.query(query));
    this.#queue = result.catch(() => undefined);
    return result.then(
      ({ rows }) => rows as T[],
      (error: unknown) => Promise.reject(failureOf(this.target, error)),
    );
  }

  /** Runs a COPY TO, or replication. A message's bytes last only for the call of `onMessage`. */
  copy(text: string, onMessage: (message: Buffer) => void): Promise<void> {
    return new Promise((resolve, reject) => {
      let hasFailed = false;
      const query = {
        submit: (wire: Wire) => {
          wire.query(text);
        },
        handleCopyData: ({ chunk }: { chunk: Buffer }) => {
          try {
            if (!hasFailed) onMessage(chunk);
          } catch (error) {
            hasFailed = true;
            reject(error instanceof Error ? error : new Error(String(error)));
            this.cut();
          }
        },
        handleError: (error: unknown) => {
          reject(failureOf(this.target, error));
        },
        handleCommandComplete: () => undefined,
        handleReadyForQuery: () => {
          resolve();
        },
      };
      this.client.query(query satisfies Submittable);
    });
  }

  readonly cut = (): void => {
    this.signal.removeEventListener("abort", this.cut);
    this.wire.stream.destroy();
  };

  /** Once it returns, the server has given up the session's locks and temporary slots. */
  async close(): Promise<void> {
    this.onLost = undefined;
    const timer = setTimeout(this.cut, CONNECT_TIMEOUT_MS);
    if (!this.wire.stream.destroyed) await this.client.end();
    clearTimeout(timer);
    this.cut();
  }
}

/** Opens connections to one database. */
export class Database {
  constructor(
    private readonly target: PostgresTarget,
    private readonly signal: AbortSignal,
  ) {}

  connect(options?: { replicates: boolean }): Promise<Connection> {
    return Connection.open(this.target, this.signal, options);
  }

  async using<T>(
    work: (connection: Connection) => Promise<T>,
    options?: { replicates: boolean },
  ): Promise<T> {
    const connection = await this.connect(options);
    try {
      return await work(connection);
    } finally {
      await connection.close();
    }
  }
}
