// The tables of a job, as the catalog has them now, each paired with its table in the lake.
import { InvalidInputError } from "../../errors.js";
import { mapConcurrently } from "../../util/collections.js";
import type { MirrorContext } from "../change-source.js";
import { MirroredTable } from "../mirrored-table.js";
import { matchesAny } from "../patterns.js";
import { readCatalog } from "./catalog.js";
import type { Database } from "./connection.js";
import { FollowedTable } from "./followed-table.js";
import type { Ledger } from "./ledger.js";
import type { JobServer } from "./server.js";
import { idlePatterns, type Plans, planTables, type TablePlan } from "./table-plan.js";
import type { JobIdentity } from "./table-record.js";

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
  return { ...planTables(job, ledger.format, catalog), idle: idlePatterns(job, catalog) };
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
  { ledger }: JobSession,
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
    const least = ledger.leastPositionOf(name);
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
  return problems.flat();
}
