import type { Pool, PoolClient } from "pg";
import { present, StorageError, UnsupportedFeatureError } from "../../errors.js";
import { throwIfCallAborted, withAbortTimeout } from "../../storage/call-signal.js";
import { networkReason, maxAttempts, waitToRetry } from "../../storage/network.js";
import { UnclearWriteError } from "../../storage/storage.js";
import { withoutSecrets } from "../../util/secrets.js";
import { isEncryptionDeclined, type PostgresTarget, postgresTarget, stateOf } from "../postgres-uri.js";
import { type Database, isQuery, type StatementResult } from "./database.js";

const CONNECT_TIMEOUT_MS = 5000;
const QUERY_TIMEOUT_MS = 30_000;

const NO_SUCH_TABLE = "42P01";
/** A lost connection, a serialization failure or deadlock, too many clients, a shutdown, or a twin CREATE TABLE. */
const TRANSIENT_STATES = /^(08|40|533|57P|23505|42P07|42710)/;
const DENIAL_STATES = /^(28|42501)/;

/** Each pool connects with another encryption. The first that the server takes is kept. */
function firstAccepted(pools: readonly Pool[]): () => Promise<PoolClient> {
  let left = pools;
  const connect = async ([pool, ...others]: readonly Pool[]): Promise<PoolClient> => {
    try {
      const client = await present(pool).connect();
      left = [present(pool)];
      return client;
    } catch (error) {
      if (!isEncryptionDeclined(error) || others.length === 0) throw error;
      return connect(others);
    }
  };
  return () => connect(left);
}

function databaseOf(pools: readonly Pool[], catalog: string, { url, secrets }: PostgresTarget): Database {
  const connect = firstAccepted(pools);
  const subject = `The catalog "${catalog}" at ${url.host}${url.pathname}`;
  let hasAnswered = false;
  const run: Database["run"] = async (statement, values) => {
    for (let tries = 1; ; tries++) {
      let client: PoolClient | undefined;
      try {
        client = await connect();
        hasAnswered = true;
        const { rows, rowCount } = await withAbortTimeout(
          client.query<StatementResult["rows"][number]>(statement, [...values]),
        );
        client.release();
        return { rows, changed: rowCount ?? 0 };
      } catch (error) {
        const state = stateOf(error);
        client?.release(state !== NO_SUCH_TABLE);
        if (state === NO_SUCH_TABLE) return undefined;
        const reason = withoutSecrets(networkReason(error), secrets);
        const isDenial = DENIAL_STATES.test(state ?? "") || /^SASL/.test(reason);
        if (isDenial || (state !== undefined && !TRANSIENT_STATES.test(state)))
          throw new StorageError(
            isDenial ? "ACCESS_DENIED" : "REQUEST_REFUSED",
            `${subject} refused: ${reason}`,
          );
        const message = `${subject} is unavailable: ${reason}`;
        const isLost = client !== undefined && /^(08|57P|40003|$)/.test(state ?? "");
        if (isLost && !isQuery(statement)) throw new UnclearWriteError(message);
        throwIfCallAborted();
        if (tries >= maxAttempts(hasAnswered || state !== undefined))
          throw new StorageError("UNAVAILABLE", message);
        await waitToRetry(tries);
      }
    }
  };
  return {
    run,
    async close() {
      await Promise.all(pools.map((pool) => pool.end()));
    },
  };
}

export async function openPostgres(
  catalog: string,
  uri: string,
  password: string | undefined,
): Promise<Database> {
  const target = postgresTarget(`The catalog "${catalog}"`, uri, password);
  const { url, encryptions, connectTimeoutMs = CONNECT_TIMEOUT_MS } = target;
  const pg = await import("pg").catch(() => {
    throw new UnsupportedFeatureError(
      `The catalog "${catalog}" is on PostgreSQL, which needs a driver: npm install pg`,
    );
  });
  const pools = encryptions.map((ssl) => {
    const pool = new pg.default.Pool({
      connectionString: url.href,
      ssl,
      application_name: "lakemerge",
      connectionTimeoutMillis: connectTimeoutMs,
      query_timeout: QUERY_TIMEOUT_MS,
      allowExitOnIdle: true,
    });
    // Without listeners, a connection that breaks would end the process. The statement on it fails by itself.
    return pool.on("error", () => undefined).on("connect", (client) => client.on("error", () => undefined));
  });
  return databaseOf(pools, catalog, target);
}
