// The job's own objects on the server: its lock, its slot and its publications.
import { createHash, randomBytes } from "node:crypto";
import { quoteName } from "../../duckdb/quote.js";
import { present } from "../../errors.js";
import { tableSql } from "./catalog.js";
import { type Connection, lsnOf } from "./connection.js";
import { publicationOf } from "./publication-names.js";
import type { TablePlan } from "./table-plan.js";

/** A change of a publication waits behind other DDL, and makes later DDL wait behind itself. */
const LOCK_TIMEOUT = "5s";
const PUBLISHED = { upsert: "insert, update, delete, truncate", append: "insert" } as const;
const MODES = ["upsert", "append"] as const;

export interface Slot {
  readonly confirmed: bigint;
  /** Of the log, which the server cannot remove for it. */
  readonly heldBytes: number;
  /** Whether the server has removed log that it needs. */
  readonly isLost: boolean;
  readonly isForeign: boolean;
}

/** A state of the database that other connections can read, while the one that exported it stays idle. */
export interface ExportedSnapshot {
  readonly name: string;
  /** It holds the transactions that committed before this. */
  readonly position: bigint;
}

export interface Publication {
  readonly name: string;
  readonly isOwned: boolean;
  /** Whether it publishes just what we would have it. */
  readonly isAsMade: boolean;
  readonly tables: readonly { readonly oid: number; readonly name: string }[];
}

/** Without a name, the slot ends with the connection, which must be one that replicates. */
export async function createSlot(
  connection: Connection,
  name?: string,
): Promise<ExportedSnapshot & { slot: string }> {
  const slot = name ?? `lakemerge_temporary_${randomBytes(6).toString("hex")}`;
  const [row] = await connection.rows(
    `CREATE_REPLICATION_SLOT ${quoteName(slot)} ${name === undefined ? "TEMPORARY " : ""}LOGICAL pgoutput EXPORT_SNAPSHOT`,
  );
  return { slot, name: present(row?.snapshot_name), position: lsnOf(present(row?.consistent_point)) };
}

export class JobServer {
  readonly publications: readonly string[];
  /** Of an advisory lock. */
  readonly #lockKey: number;

  constructor(
    readonly connection: Connection,
    readonly name: string,
  ) {
    this.publications = MODES.map((mode) => publicationOf(name, mode));
    this.#lockKey = createHash("sha256").update(`lakemerge mirror ${name}`).digest().readUIntBE(0, 6);
  }

  /** One copy of a job at a time changes its publications and reads its slot. The lock ends with the connection. */
  async tryLock(): Promise<boolean> {
    const [row] = await this.connection.rows<{ taken: boolean }>(
      "SELECT pg_try_advisory_lock($1::int8) AS taken",
      [this.#lockKey],
    );
    return present(row).taken;
  }

  async isRunning(): Promise<boolean> {
    const locks = await this.connection.rows(
      `SELECT FROM pg_locks JOIN pg_database d ON d.oid = database AND datname = current_database()
       WHERE locktype = 'advisory' AND granted AND objsubid = 1 AND (classid::int8 << 32 | objid::int8) = $1`,
      [this.#lockKey],
    );
    return locks.length > 0;
  }

  async flushed(): Promise<bigint> {
    const [row] = await this.connection.rows("SELECT pg_current_wal_flush_lsn()::text AS position");
    return lsnOf(present(row?.position));
  }

  /** A position after every commit so far, which a reader is sure to reach. Its own commit flushes the asynchronous ones. */
  async mark(): Promise<bigint> {
    const [row] = await this.connection.rows(
      "SELECT pg_logical_emit_message(true, 'lakemerge', '')::text AS position",
    );
    return lsnOf(present(row?.position));
  }

  async slot(): Promise<Slot | undefined> {
    const [row] = await this.connection.rows<Omit<Slot, "confirmed"> & { confirmed: string }>(
      `SELECT coalesce(confirmed_flush_lsn, '0/0')::text AS confirmed,
         coalesce(pg_current_wal_lsn() - restart_lsn, 0)::float8 AS "heldBytes",
         wal_status IS NOT DISTINCT FROM 'lost' OR to_jsonb(s) ->> 'invalidation_reason' IS NOT NULL AS "isLost",
         (database, plugin) IS DISTINCT FROM (current_database(), 'pgoutput') AS "isForeign"
       FROM pg_replication_slots s WHERE slot_name = $1`,
      [this.name],
    );
    return row && { ...row, confirmed: lsnOf(row.confirmed) };
  }

  /** The names of the jobs that the database has. No other program makes a publication that is named and made so. */
  async jobNames(): Promise<string[]> {
    const rows = await this.connection.rows(
      "SELECT left(pubname, -length($1)) AS name FROM pg_publication WHERE right(pubname, length($1)) = $1 AND pubviaroot AND NOT pubupdate ORDER BY 1",
      [publicationOf("", "append")],
    );
    return rows.map(({ name }) => present(name));
  }

  /** Whether a transaction is still open that had begun to write when `horizon` gave this. */
  async hasOpenBefore(horizon: string): Promise<boolean> {
    const [row] = await this.connection.rows<{ has: boolean }>(
      "SELECT pg_snapshot_xmin(pg_current_snapshot()) < $1::xid8 AS has",
      [horizon],
    );
    return present(row).has;
  }

  async horizon(): Promise<string> {
    const [row] = await this.connection.rows("SELECT pg_snapshot_xmax(pg_current_snapshot())::text AS id");
    return present(row?.id);
  }

  async dropSlot(): Promise<void> {
    await this.connection.rows(
      "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = $1 AND database = current_database()",
      [this.name],
    );
  }

  readPublications(): Promise<Publication[]> {
    return this.connection.rows<Publication>(
      `SELECT pubname AS name, pg_has_role(pubowner, 'USAGE') AS "isOwned",
         pubinsert AND pubviaroot AND NOT puballtables AND (pubname = $1) = ALL (ARRAY[pubupdate, pubdelete, pubtruncate])
           AND NOT EXISTS (SELECT FROM pg_publication_rel r WHERE prpubid = p.oid
             AND coalesce(to_jsonb(r) ->> 'prqual', to_jsonb(r) ->> 'prattrs') IS NOT NULL) AS "isAsMade",
         ARRAY(SELECT json_build_object('oid', prrelid::int8, 'name', prrelid::regclass) FROM pg_publication_rel WHERE prpubid = p.oid) AS tables
       FROM pg_publication p WHERE pubname IN ($1, $2)`,
      [...this.publications],
    );
  }

  /** The statements that take out of the publications what is not planned for them, and those that make them whole. */
  publicationChanges(
    found: readonly Publication[],
    plans: readonly TablePlan[],
  ): { removals: string[]; additions: string[] } {
    const [removals, additions] = [[] as string[], [] as string[]];
    for (const mode of MODES) {
      const name = publicationOf(this.name, mode);
      const [sql, own] = [`PUBLICATION ${quoteName(name)}`, found.find((one) => one.name === name)];
      const wanted = plans
        .filter(({ settings }) => publicationOf(this.name, settings.mode) === name)
        .map(({ table }) => table);
      const [wantedOids, present] = [wanted, own?.tables ?? []].map(
        (tables) => new Set(tables.map(({ oid }) => oid)),
      );
      const extra = own?.tables.filter(({ oid }) => !wantedOids?.has(oid)) ?? [];
      const lacking = wanted.filter(({ oid }) => !present?.has(oid));
      if (own?.isOwned && extra.length > 0)
        removals.push(`ALTER ${sql} DROP TABLE ${extra.map((table) => `ONLY ${table.name}`).join(", ")}`);
      if (!own)
        additions.push(
          `CREATE ${sql} WITH (publish = '${PUBLISHED[mode]}', publish_via_partition_root = true)`,
        );
      if (lacking.length > 0) additions.push(`ALTER ${sql} ADD TABLE ${lacking.map(tableSql).join(", ")}`);
    }
    return { removals, additions };
  }

  /** In one transaction. */
  async run(statements: readonly string[]): Promise<void> {
    if (statements.length > 0)
      await this.connection.rows([`SET LOCAL lock_timeout = '${LOCK_TIMEOUT}'`, ...statements].join("; "));
  }

  /** For a job that stops. While a table that has lost its replica identity is published, nobody can update it. */
  async unpublishKeyless(): Promise<void> {
    const tables = await this.connection.rows(
      `SELECT prrelid::regclass::text AS name FROM pg_publication_rel JOIN pg_publication p ON p.oid = prpubid
       WHERE pubname = $1 AND pg_has_role(pubowner, 'USAGE') AND EXISTS (
         SELECT FROM pg_class c WHERE c.oid = ANY (prrelid || ARRAY(SELECT relid::oid FROM pg_partition_tree(prrelid)))
           AND relkind = 'r' AND relreplident <> 'f' AND pg_get_replica_identity_index(c.oid) IS NULL)`,
      [this.name],
    );
    await this.run(
      tables.map(({ name }) => `ALTER PUBLICATION ${quoteName(this.name)} DROP TABLE ONLY ${present(name)}`),
    );
  }

  async dropPublications(): Promise<void> {
    const owned = (await this.readPublications()).filter(({ isOwned }) => isOwned);
    await this.run(owned.map(({ name }) => `DROP PUBLICATION ${quoteName(name)}`));
  }
}
