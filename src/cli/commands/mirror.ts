import { LakemergeError } from "../../errors.js";
import type { MirrorOptions, MirrorResult, MirrorStatus, MirrorWarning } from "../../mirror/types.js";
import { countText } from "../../util/amounts.js";
import type { Arguments } from "../arguments.js";
import type { Command } from "../command.js";
import { UsageError } from "../failures.js";
import { COMMON_FLAGS } from "../options.js";
import { checksumLines, statusLines, totalLines } from "../output/mirror-status.js";
import { OutputClosed } from "../output/terminal.js";
import { jsonText } from "../output/values.js";

/** Without news, a log gets a line only so often. */
const HEARTBEAT_MS = 60_000;

const patternFlag = {
  value: "PATTERNS",
  repeats: true,
  read: (args: Arguments, name: string) => args.list(name),
};

function perTableOf(args: Arguments): MirrorOptions["perTable"] {
  const tables = new Map<string, { exclude?: string[]; asText?: string[] }>();
  for (const [flag, option] of [
    ["exclude", "exclude"],
    ["as-text", "asText"],
  ] as const) {
    for (const text of args.list(flag)) {
      const [, table, quoted, bare] = /^(.+?)\.(?:"(.+)"|([^.]+))$/s.exec(text) ?? [];
      const column = quoted ?? bare;
      if (table === undefined || column === undefined)
        throw new UsageError(
          `--${flag} must have the form TABLE.COLUMN, such as public.users.email, not "${text}".`,
        );
      tables.set(table, { ...tables.get(table), [option]: [...(tables.get(table)?.[option] ?? []), column] });
    }
  }
  return Object.fromEntries(tables);
}

async function resultLines({ check, verify, drop }: MirrorOptions, result: MirrorResult): Promise<string[]> {
  const { name, tables, problems } = result;
  if (drop) return [`Removed the slot ${name} and its publications. The lake's tables stay.`];
  if (check)
    return problems.length > 0 ? [] : [`The job ${name} can run, with ${countText(tables.length, "table")}.`];
  if (tables.length === 0) return [];
  if (!verify) return totalLines(result);
  return [
    ...(await checksumLines(result)),
    ...tables.flatMap(({ source, checksums: { surplusRows = 0 } = {} }) =>
      surplusRows > 0
        ? `${source} only appends, and also has ${countText(surplusRows, "row")} that its source no longer has.`
        : [],
    ),
    ...(problems.length > 0
      ? []
      : ["Every table holds all of its source's rows, and no others unless it appends."]),
  ];
}

export const mirror: Command = {
  name: "mirror",
  summary: "Keep PostgreSQL's tables, or Kafka's topics, in the lake",
  operands: ["SOURCE"],
  requiredFlags: "--into PLACE",
  details: [
    "SOURCE is postgresql://user@host/database, kafka://host:9092, or a job under mirrors in the config file.",
    "The password may be in PGPASSWORD or KAFKA_PASSWORD. It can be stopped or killed at any moment, and goes on from there.",
  ],
  flags: {
    tables: { ...patternFlag, help: "PostgreSQL: such as 'public.*'; by default all" },
    topics: { ...patternFlag, help: "Kafka: such as 'shop.*'" },
    except: { ...patternFlag, help: "Tables or topics that are left out" },
    into: { value: "PLACE", help: "A folder or, with --catalog, a namespace" },
    format: { value: "FORMAT", help: "iceberg or delta, for a folder" },
    name: {
      value: "NAME",
      help: "Of the slot and the offsets; by default it follows from SOURCE and --into",
    },
    once: { help: "Catch up, and exit" },
    check: { help: "Say what keeps the job from running, and change nothing" },
    verify: { help: "PostgreSQL: compare a checksum of each table with its source's" },
    drop: { help: "PostgreSQL: remove the slot and the publications" },
    recopy: { ...patternFlag, help: "PostgreSQL: replace these tables' rows by a new copy" },
    mode: { value: "MODE", help: "upsert (the default), append or soft-delete" },
    key: { value: "COLUMNS", repeats: true, help: "For every table; by default the source's own" },
    keyless: {
      value: "ACTION",
      help: "refuse (the default), or append the inserts of a table without a key",
    },
    exclude: { value: "TABLE.COLUMN", repeats: true, option: false, help: "A column that is never stored" },
    "as-text": { value: "TABLE.COLUMN", repeats: true, option: false, help: "PostgreSQL: is stored as text" },
    "event-format": { value: "FORMAT", help: "Kafka: rows (the default) or debezium" },
    "toasted-nulls": {
      value: "ACTION",
      help: "Debezium: refuse (the default), keep or store, for a NULL over a long array",
    },
    "schema-registry": { value: "URL", help: "Kafka: for Avro" },
    "dead-letter": { value: "FOLDER", help: "Kafka: add bad records to a file there, and go on" },
    "skip-expired": { help: "Kafka: go on although records have aged out unread" },
    "batch-time": { value: "DURATION", help: "Between commits while changes keep coming; by default 5s" },
    retain: { value: "DURATION", help: "How long new tables keep old versions; by default 1h" },
    "slot-warning": {
      value: "SIZE",
      help: "PostgreSQL: warn once the slot holds this much log; by default 1GB",
    },
    metrics: { value: "ADDRESS", help: "Serve /metrics and /health at a port, or at host:port" },
    ...COMMON_FLAGS,
    catalog: { value: "NAME", help: "The catalog that has the namespace" },
  },
  examples: [
    "mirror postgresql://etl@db/shop --tables 'public.*' --into lake/shop --format delta",
    "mirror kafka://broker:9092 --topics 'shop.*' --event-format debezium --catalog prod --into shop",
  ],

  async run({ args, terminal, signal, openLake }) {
    const [operand, isJson] = [args.operand(0), args.has("json")];
    // The job goes on when nobody reads its log any more.
    const log = (value: object): Promise<void> =>
      terminal.print([jsonText({ time: new Date().toISOString(), ...value })]).catch((error: unknown) => {
        if (!(error instanceof OutputClosed)) throw error;
      });
    let logged = { news: "", atMs: 0 };
    const options: MirrorOptions = {
      ...args.options("mirror"),
      ...(operand.includes("://") ? { source: operand } : { job: operand }),
      perTable: perTableOf(args),
      signal,
      onWarning: (warning: MirrorWarning) =>
        isJson ? log({ warning }) : terminal.note([`warning ${warning.code}: ${warning.message}`]),
      onStatus: async (status: MirrorStatus) => {
        if (!isJson && terminal.isInteractive) terminal.showPanel(await statusLines(status));
        const news = JSON.stringify([status.state, status.tables.map(({ state, rows }) => [state, rows])]);
        if (!isJson || (news === logged.news && Date.now() - logged.atMs < HEARTBEAT_MS)) return;
        logged = { news, atMs: Date.now() };
        await log(status);
      },
    };
    const result = await (await openLake()).mirror(options);
    await (isJson ? log(result) : terminal.print(await resultLines(options, result)));
    const { problems } = result;
    if (problems.length > 0)
      throw new LakemergeError(options.verify ? "MIRROR_DIFFERS" : "SOURCE_UNFIT", problems.join("\n"));
  },
};
