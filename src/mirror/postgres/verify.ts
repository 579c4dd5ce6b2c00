// Compares each table with its source, at one position of the log.
import { setTimeout as sleep } from "node:timers/promises";
import { openWorkspace } from "../../bind/workspace.js";
import { quoteName } from "../../duckdb/quote.js";
import type { Session } from "../../duckdb/session.js";
import { present } from "../../errors.js";
import type { Input } from "../../sql/tree.js";
import { pinnedAt } from "../../table/pinned.js";
import { DELETED_FLAG } from "../definitions.js";
import type { MirrorChecksum } from "../types.js";
import type { Batch } from "./batch.js";
import type { Connection } from "./connection.js";
import { withCopy } from "./copy.js";
import type { FollowedTable } from "./followed-table.js";
import type { JobSession } from "./job-tables.js";
import { LogDecoder } from "./log-decoder.js";
import { LogReader } from "./log-reader.js";
import { createSlot } from "./server.js";
import type { Spool } from "./spool.js";
import { changedRowsSql, copiedRowsSql, type MappedSpool } from "./spooled-rows.js";
import { layoutOf } from "./table-record.js";

const POLL_MS = 200;

/** A query for `c0`, a hash of each row's key, and `c1`, one of the whole row. */
function hashesSql({ plan }: FollowedTable, columns: readonly string[], from: string): string {
  const hash = (own: readonly string[]): string =>
    `md5_number_lower(CAST(row(0, ${own.join(", ")}) AS VARCHAR))`;
  const key = columns.filter((_, index) => plan.key.includes(present(plan.fields[index]).name));
  return `SELECT ${key.length > 0 ? hash(key) : 0} AS c0, ${hash(columns)} AS c1 FROM ${from}`;
}

async function checksumOf(session: Session, hashes: string): Promise<MirrorChecksum> {
  const [row] = await session.rows<{ rows: bigint; sum: string }>(
    `SELECT count(*) AS "rows", lpad(to_hex(CAST(coalesce(sum(c1), 0) % 18446744073709551616 AS UBIGINT)), 16, '0') AS sum FROM ${hashes}`,
  );
  return { rows: Number(present(row).rows), sum: present(row).sum };
}

/** Rows that `later` changes are left out on both sides. */
async function compare(
  { context }: JobSession,
  table: FollowedTable,
  copy: Spool,
  later: readonly MappedSpool[],
): Promise<void> {
  const { plan, lake, snapshot } = table;
  // Its version alone would not do: on Iceberg, that has the columns of the last commit of rows.
  const stored: Input = { kind: "table", store: pinnedAt(lake.store, present(snapshot)) };
  const { session, inputs } = await openWorkspace(
    context.host.services,
    { namedInputs: [["t", stored]], signal: context.signal },
    [],
  );
  try {
    const [named, numbered] = [
      plan.fields.map(({ name }) => `t.${quoteName(name)}`),
      plan.fields.map((_, index) => `c${index}`),
    ];
    const live =
      plan.settings.mode === "soft-delete" ? `t WHERE ${quoteName(DELETED_FLAG)} IS NOT TRUE` : "t";
    const { table: ours } = await inputs.stage({ kind: "query", sql: hashesSql(table, named, live) });
    const theirs = await session.materialize(
      "source",
      hashesSql(table, numbered, `(SELECT * FROM (${copiedRowsSql(plan, copy)}))`),
    );
    const changed =
      later.length > 0 &&
      (await session.materialize("changed", hashesSql(table, numbered, `(${changedRowsSql(plan, later)})`)));
    const settled = (hashes: string): string =>
      changed ? `(FROM ${hashes} WHERE c0 NOT IN (SELECT c0 FROM ${changed}))` : hashes;
    // A table that appends keeps what its source has deleted, so it need only hold the source's rows.
    const shared = `(SELECT c1 FROM ${ours} INTERSECT ALL SELECT c1 FROM ${theirs})`;
    const appends = plan.settings.mode === "append";
    lake.tally.checksums = {
      source: await checksumOf(session, settled(theirs)),
      table: await checksumOf(session, appends ? shared : settled(ours)),
      ...(appends && { surplusRows: (await session.count(ours)) - (await session.count(shared)) }),
    };
  } finally {
    await session.close();
  }
}

async function problemOf(
  session: JobSession,
  table: FollowedTable,
  snapshot: string,
  later: Batch | undefined,
): Promise<string | undefined> {
  const { context, database, server } = session;
  if (!table.record || table.position === undefined) return "has not been mirrored yet";
  if (layoutOf(table.record) !== layoutOf(table.currentRecord))
    return "has other columns than its table in the lake has so far";
  const changes = table.plan.settings.mode === "append" ? undefined : later?.tables.get(table.plan.table.oid);
  const spools = changes ? table.mappedSpools(changes, true) : [];
  const source = {
    database,
    control: server.connection,
    snapshot,
    tempFolder: context.host.services.engine.tempFolder,
  };
  const { tally } = table.lake;
  tally.state = "comparing";
  const isCompared =
    spools &&
    !changes?.steps.includes("truncate") &&
    (await withCopy(source, table.plan, tally, (copy) =>
      context.host.track(() => compare(session, table, copy, spools)),
    ));
  if (!isCompared) return "was altered or truncated during the comparison. Run it again";
  const { source: theirs, table: ours } = present(tally.checksums);
  return ours.rows === theirs.rows && ours.sum === theirs.sum
    ? undefined
    : `differs: it has ${theirs.rows} rows with the checksum ${theirs.sum}, and its table in the lake ${ours.rows} with ${ours.sum}`;
}

/** Waits until a job that is running has passed the position, and takes the tables' states. Returns the changes since. */
async function changesSince(
  session: JobSession,
  exporter: Connection,
  slot: { slot: string; position: bigint },
  tables: readonly FollowedTable[],
): Promise<Batch | undefined> {
  const { context, server, ledger } = session;
  if (!(await server.isRunning())) return undefined;
  await server.mark();
  while (ledger.completePosition < slot.position && (await server.isRunning())) {
    await sleep(POLL_MS, undefined, { signal: context.signal });
    await ledger.refresh();
  }
  for (const table of tables) await table.open();
  const wanted = new Map(tables.map((table) => [table.plan.table.oid, table.wanted(slot.position)]));
  const decoder = new LogDecoder(wanted, context.host.services.engine.tempFolder);
  const reader = new LogReader(exporter, decoder, {
    slot: slot.slot,
    publications: server.publications,
    from: slot.position,
  });
  try {
    return await reader.upTo(await server.mark());
  } finally {
    await reader.close();
  }
}

export function verifyTables(session: JobSession, tables: readonly FollowedTable[]): Promise<string[]> {
  const { database, server } = session;
  const verify = async (exporter: Connection, holder: Connection): Promise<string[]> => {
    const slot = await createSlot(exporter);
    // The slot's own export ends as soon as its connection reads the log.
    await holder.rows(
      `BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET TRANSACTION SNAPSHOT '${slot.name}'`,
    );
    const snapshot = present((await holder.rows("SELECT pg_export_snapshot() AS name"))[0]?.name);
    const later = await changesSince(session, exporter, slot, tables);
    await exporter.close();
    const problems: string[] = [];
    try {
      for (const table of tables) {
        const problem = await problemOf(session, table, snapshot, later);
        if (problem !== undefined) problems.push(`${table.name} ${problem}`);
      }
    } finally {
      later?.discard();
    }
    if (problems.length > 0 && !(await server.isRunning()))
      problems.push(
        "The mirror is not running, so the source may just be ahead. Catch up with --once while nobody writes, or compare while it runs. A table that still differs is mended by --recopy",
      );
    return problems;
  };
  return database.using((exporter) => database.using((holder) => verify(exporter, holder)), {
    replicates: true,
  });
}
