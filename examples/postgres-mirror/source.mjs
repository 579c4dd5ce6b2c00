// One PostgreSQL table: its columns, its rows, and its changes from a replication slot.
import pg from "pg";
import { rowChanges } from "./pgoutput.mjs";

/** These have the same names and text in lakemerge. Any other type is mirrored as text. */
const SHARED_TYPES =
  /^(boolean|integer|bigint|real|double precision|date|uuid|timestamp with(out)? time zone|numeric\(([12]?\d|3[0-8]),\d+\))$/;
const ROWS_PER_BATCH = 10_000;

export class Source {
  /** The slot and the publication are both named `slot`. */
  static async connect(url, table, slot) {
    const client = new pg.Client({ connectionString: url, types: { getTypeParser: () => String } });
    await client.connect();
    const source = Object.assign(new Source(), { client, slot });
    await source.rows("SET DateStyle = ISO; SET TimeZone = UTC");
    // As PostgreSQL quotes it, so that it can stand in SQL.
    const [found] = await source.rows(
      "SELECT oid::regclass AS name, relreplident FROM pg_class WHERE oid = $1::regclass",
      table,
    );
    if (found.relreplident !== "f") throw new Error(`Run: ALTER TABLE ${found.name} REPLICA IDENTITY FULL`);
    return Object.assign(source, { table: found.name });
  }

  async rows(text, ...values) {
    return (await this.client.query(text, values)).rows;
  }

  async columns() {
    const columns = await this.rows(
      `SELECT attname AS name, format_type(atttypid, atttypmod) AS type, attnum = ANY(indkey) AS is_key
       FROM pg_attribute JOIN pg_index ON indrelid = attrelid AND indisprimary
       WHERE attrelid = $1::regclass AND attnum > 0 AND NOT attisdropped AND attgenerated = '' ORDER BY attnum`,
      this.table,
    );
    if (columns.length === 0) throw new Error(`${this.table} needs a primary key.`);
    return columns.map(({ name, type, is_key: isKey }) => ({
      name,
      definition: `${pg.escapeIdentifier(name)} ${SHARED_TYPES.test(type) ? type : "VARCHAR"}`,
      isKey: isKey === "t",
    }));
  }

  async hasSlot() {
    return (await this.rows("SELECT FROM pg_replication_slots WHERE slot_name = $1", this.slot)).length > 0;
  }

  async createSlot() {
    const name = pg.escapeIdentifier(this.slot);
    await this.rows(`DROP PUBLICATION IF EXISTS ${name}; CREATE PUBLICATION ${name} FOR TABLE ${this.table}`);
    await this.rows("SELECT pg_create_logical_replication_slot($1, 'pgoutput')", this.slot);
  }

  async *allRows() {
    await this.rows(`BEGIN; DECLARE copying CURSOR FOR SELECT * FROM ${this.table}`);
    for (let rows; (rows = await this.rows(`FETCH ${ROWS_PER_BATCH} FROM copying`)).length > 0;) yield* rows;
    await this.rows("COMMIT");
  }

  /** Whole transactions, in the order of their commits. They come again until `confirm(end)`. */
  async nextChanges() {
    const [{ flushed }] = await this.rows("SELECT pg_current_wal_flush_lsn() AS flushed");
    const messages = await this.rows(
      `SELECT lsn - '0/0' AS position, encode(data, 'hex') AS hex
       FROM pg_logical_slot_peek_binary_changes($1::name, $2, $3, 'proto_version', '1', 'publication_names', $1::name::text)`,
      this.slot,
      flushed,
      ROWS_PER_BATCH,
    );
    // Without changes the slot must still move on, or PostgreSQL would keep its log for good.
    const [{ position }] =
      messages.length > 0
        ? messages.slice(-1)
        : await this.rows("SELECT $1::pg_lsn - '0/0' AS position", flushed);
    return {
      changes: [...rowChanges(messages.map(({ hex }) => Buffer.from(hex, "hex")))],
      end: BigInt(position),
    };
  }

  async confirm(end) {
    await this.rows(
      "SELECT pg_replication_slot_advance($1, '0/0'::pg_lsn + $2::numeric)",
      this.slot,
      String(end),
    );
  }
}
