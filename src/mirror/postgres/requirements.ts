// What a server lacks for a job, in words that say how to mend it.
import { quoteName } from "../../duckdb/quote.js";
import { messageOf, present } from "../../errors.js";
import type { Database } from "./connection.js";
import { publicationOf } from "./publication-names.js";
import type { JobServer, Publication } from "./server.js";
import type { TablePlan } from "./table-plan.js";

const OLDEST_VERSION = 14;

interface ServerFacts {
  version: number;
  level: string;
  role: string;
  isStandby: boolean;
  freeSlots: number;
  senders: number;
}

/** The server's system identifier. It takes what replication itself does, so it also tests that. */
export async function identifySystem(database: Database): Promise<string> {
  const [row] = await database.using((connection) => connection.rows("IDENTIFY_SYSTEM"), {
    replicates: true,
  });
  return present(row?.systemid);
}

export async function serverProblems(database: Database, { connection, name }: JobServer): Promise<string[]> {
  const [facts] = await connection.rows<ServerFacts>(
    `SELECT current_setting('server_version_num')::int / 10000 AS version, current_setting('wal_level') AS level,
       current_user AS role, pg_is_in_recovery() AS "isStandby", current_setting('max_wal_senders')::int AS senders,
       current_setting('max_replication_slots')::int - (SELECT count(*)::int FROM pg_replication_slots WHERE slot_name <> $1 AND NOT temporary) AS "freeSlots"`,
    [name],
  );
  const { version, level, role, isStandby, freeSlots, senders } = present(facts);
  const denial = await identifySystem(database).then(
    () => undefined,
    (error: unknown) => {
      if ((error as { code?: string }).code === "UNAVAILABLE" && senders > 0) throw error;
      return messageOf(error);
    },
  );
  return [
    version < OLDEST_VERSION && `PostgreSQL ${version} is too old. A mirror needs ${OLDEST_VERSION} or later`,
    isStandby && "The server is a standby. A mirror needs the primary",
    level !== "logical" &&
      `wal_level is ${level}. Run ALTER SYSTEM SET wal_level = logical, and restart the server`,
    freeSlots < 2 &&
      "max_replication_slots is too low. A mirror needs one slot, and a second while it copies a table later",
    senders < 2 && "max_wal_senders must be at least 2",
    denial !== undefined &&
      `The role cannot replicate. Run ALTER ROLE ${quoteName(role)} REPLICATION, or grant what your service has for that. ${denial}`,
  ].filter((problem) => problem !== false);
}

export function mayPublish(
  server: JobServer,
  found: readonly Publication[],
  { table, settings }: TablePlan,
): boolean {
  const name = publicationOf(server.name, settings.mode);
  return (
    name in table.memberships || (table.isOwned && found.every((own) => own.name !== name || own.isOwned))
  );
}

export async function publicationProblems(server: JobServer, plans: readonly TablePlan[]): Promise<string[]> {
  const found = await server.readPublications();
  const [row] = await server.connection.rows<{ may: boolean }>(
    "SELECT has_database_privilege(current_database(), 'CREATE') AS may",
  );
  const isAllowed =
    plans.every((plan) => mayPublish(server, found, plan)) &&
    (found.length === server.publications.length || present(row).may);
  const { additions } = server.publicationChanges(found, plans);
  return [
    ...found
      .filter(({ isAsMade }) => !isAsMade)
      .map(
        ({ name }) =>
          `The publication ${name} is not as a mirror makes it: it has other options, a filter or a list of columns. Drop it, or give the job another name (--name)`,
      ),
    ...(isAllowed
      ? []
      : [`The role may not publish the tables. Have their owner run: ${additions.join("; ")}`]),
    ...((await server.slot())?.isForeign
      ? [`The slot ${server.name} is of another database or program. Give the job another name (--name)`]
      : []),
  ];
}
