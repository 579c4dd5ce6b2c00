// The tables of a job, as the catalog has them now, each paired with its table in the lake.
import { InvalidInputError, present } from "../../errors.js";
import { mapConcurrently } from "../../util/collections.js";
import type { MirrorContext } from "../change-source.js";
import { MirroredTable } from "../mirrored-table.js";
import { isLiteral, matchesAny } from "../patterns.js";
import { readCatalog, sourceName } from "./catalog.js";
import type { Database } from "./connection.js";
import { FollowedTable } from "./followed-table.js";
import type { Ledger } from "./ledger.js";
import type { JobServer } from "./server.js";
import { idlePatterns, type Plans, planTables, type TablePlan } from "./table-plan.js";
import { type JobIdentity, numbered, type TableRecord } from "./table-record.js";

const MAX_NAMED_TABLES = 20;

/** What one connection of a job works with. */
export interface JobSession {
  readonly context: MirrorContext;
  readonly database: Database;
  readonly server: JobServer;
  readonly ledger: Ledger;
  readonly identity: JobIdentity;
  /** By name. They outlast the connection. */
  readonly lakeTables: Map<string, MirroredTable>;
}

export function problemList(problems: readonly string[]): string {
  const more = problems.length - MAX_NAMED_TABLES;
  return [
    ...problems.slice(0, MAX_NAMED_TABLES),
    ...(more > 0 ? [`And ${more} more, which --check lists`] : []),
  ].join("\n");
}

export function unfit(problems: readonly string[]): InvalidInputError {
  return new InvalidInputError("SOURCE_UNFIT", problemList(problems));
}

export async function readPlans({
  context: { job },
  server,
  ledger,
}: JobSession): Promise<Plans & { readonly idle: string[] }> {
  const catalog = await readCatalog(server.connection, job);
  return { ...planTables(job, server.name, ledger.format, catalog), idle: idlePatterns(job, catalog) };
}

export async function openTables(
  { context, identity, lakeTables }: JobSession,
  plans: readonly TablePlan[],
): Promise<FollowedTable[]> {
  const tables: FollowedTable[] = [];
  for (const plan of plans) {
    const { name, table } = plan;
    const lake =
      lakeTables.get(name) ??
      new MirroredTable(context, name, await context.destination.placeOf(name, [table.schema, table.name]));
    lakeTables.set(name, lake);
    tables.push(new FollowedTable(lake, identity, plan));
  }
  await mapConcurrently(tables, (table) => table.open());
  return tables;
}

/** A misspelt one would let the table in. It is asked only of a new job, since the table may be dropped later. */
export async function idleExclusions({ context: { job }, server, ledger }: JobSession): Promise<string[]> {
  const patterns = ledger.isBlank ? job.excluded.filter(isLiteral) : [];
  if (patterns.length === 0) return [];
  const names = (await readCatalog(server.connection, { patterns, excluded: [] })).tables.map(sourceName);
  return patterns.flatMap((name) =>
    names.includes(name) ? [] : `${name} is in except (--except), but there is no such table`,
  );
}

/** A job that finds nothing of its own in the lake must not take over a slot or a publication of its name. */
export async function nameProblems(session: JobSession): Promise<string[]> {
  const { context, server, ledger } = session;
  if (!ledger.isBlank) return [];
  const [isJob, slot] = [(await server.jobNames()).includes(server.name), await server.slot()];
  if (!isJob && (slot ?? (await server.readPublications()).length > 0))
    return [
      `Another program has a slot or a publication named ${server.name}. Give the job another name (--name)`,
    ];
  if (!slot) return [];
  const tables = await openTables(session, (await readPlans(session)).plans);
  if (tables.some(({ record }) => record)) return [];
  return [
    `The job ${server.name} has a slot, but no table in ${context.destination.root}. Give the --into that it had, or another --name. To start it anew, first run it with --drop`,
  ];
}

/** A table that is renamed no longer matches the pattern that left its columns out. */
async function exposuresByRenaming(
  { context, ledger, identity }: JobSession,
  all: readonly FollowedTable[],
  asked: readonly FollowedTable[],
): Promise<string[]> {
  const fresh = asked.filter(({ record }) => !record);
  const gone =
    fresh.length > 0 ? ledger.tables.filter((name) => !all.some((table) => table.name === name)) : [];
  const problems = await mapConcurrently(gone, async (name) => {
    const [schema = "", ...rest] = name.split(".");
    const old = new MirroredTable(
      context,
      name,
      await context.destination.find(name, [schema, rest.join(".")]),
    );
    const snapshot = await old.open();
    const record = snapshot && (old.recordIn(snapshot) as TableRecord | undefined);
    const table =
      record?.system === identity.system
        ? fresh.find(({ plan }) => plan.table.oid === record.oid)
        : undefined;
    const exposed = table?.plan.columns.find(({ number, field }) => {
      const before = numbered(present(record), number);
      return field && before && before.stored === undefined;
    });
    return table && exposed
      ? [
          `${table.name} would get the column "${exposed.name}", which was left out while the table was ${name}. Leave it out again (--exclude ${table.name}.${exposed.name}), or allow it with --recopy ${table.name}`,
        ]
      : [];
  });
  return problems.flat();
}

/** Words for why the slot cannot serve any table from its position, if it cannot. */
export async function slotFault({ server, ledger }: JobSession): Promise<string | undefined> {
  const [slot, publications, { slotPosition }] = [
    await server.slot(),
    await server.readPublications(),
    ledger,
  ];
  const subject = `The slot ${server.name}`;
  if (!slot) return `${subject} is gone`;
  if (slot.isLost) return `${subject} held back more log than the server allows, and is invalid`;
  // The log is read with the catalog of its own time, so a publication that is made again comes too late.
  if (publications.length < server.publications.length)
    return `A publication of the slot ${server.name} is gone`;
  if (slotPosition === undefined) return "The mirror's table lakemerge_mirror is gone";
  if (slot.confirmed > slotPosition)
    return `${subject} was made again or read by another, or the lake was put back from a backup`;
  return slotPosition > (await server.flushed())
    ? "The server is behind the lake, as after it was put back from a backup"
    : undefined;
}

/** What keeps the tables from going on, but for those that are to be copied again anyway. */
export async function tableProblems(
  session: JobSession,
  tables: readonly FollowedTable[],
  fault: string | undefined,
  recopied: readonly string[],
): Promise<string[]> {
  const kept = tables.filter(({ name }) => !matchesAny(recopied, name));
  if (fault !== undefined && kept.some(({ record }) => record))
    return [
      `${fault}, so the tables may lack changes that cannot be read any more. Copy them again, with --recopy '*'`,
    ];
  const problems = await mapConcurrently(kept, async (table) => {
    const { name, position, record, currentRecord, lake } = table;
    const least = session.ledger.leastPositionOf(name);
    // One that was out of the publication is copied again unasked.
    const isBehind =
      position !== undefined &&
      record?.membership === currentRecord.membership &&
      (least === undefined || position < least);
    const obstacle = (await table.obstacle()) ?? (isBehind && "is behind the slot, as after a restore");
    return obstacle
      ? [`${lake.place.shown} ${obstacle}. To replace its rows by a new copy, run with --recopy ${name}`]
      : [];
  });
  return [...problems.flat(), ...(await exposuresByRenaming(session, tables, kept))];
}
