import { existsSync, fstatSync, statSync } from "node:fs";
import type { StreamResult, StreamWarning } from "../../streaming/types.js";
import { countText } from "../../util/amounts.js";
import type { Command } from "../command.js";
import { UsageError } from "../failures.js";
import { linesOf } from "../lines.js";
import {
  DEVICE_FLAGS,
  GUARD_FLAGS,
  openTable,
  PARAMETER_FLAGS,
  RETENTION_FLAGS,
  TABLE_FLAGS,
} from "../options.js";
import { OutputClosed } from "../output/terminal.js";
import { jsonText } from "../output/values.js";

function summary(totals: StreamResult): string {
  const {
    events,
    eventsSkipped: skipped,
    eventsRejected: rejected,
    inserted,
    updated,
    deleted,
    version,
  } = totals;
  const counts = Object.entries({ inserted, updated, deleted, skipped, rejected }).map(
    ([name, count]) => `${countText(count)} ${name}`,
  );
  return `${countText(events, "event")}: ${counts.join(", ")}. The table is at version ${version}`;
}

/** The events are still to be written when nobody reads the totals any more. */
function unlessOutputClosed(error: unknown): void {
  if (!(error instanceof OutputClosed)) throw error;
}

/** The stream would read its own dead letters, without end. */
function refuseOwnInput(deadLetter: string | undefined): void {
  if (deadLetter === undefined || !existsSync(deadLetter)) return;
  // After a pipe's stats as plain numbers, Node 20 resolves links wrongly, and loads linked packages empty.
  const input = fstatSync(process.stdin.fd, { bigint: true });
  const { dev, ino } = statSync(deadLetter, { bigint: true });
  if (input.isFile() && dev === input.dev && ino === input.ino)
    throw new UsageError("--dead-letter names the file that is being read. Give another.");
}

export const stream: Command = {
  name: "stream",
  summary: "Upsert JSON Lines from standard input, in batches, until it ends",
  operands: ["TABLE"],
  requiredFlags: "--key COLUMNS",
  details: [
    "The last event of each key wins. Ctrl-C commits what has been read, and exits with 0.",
    "A table with a PRIMARY KEY needs no --key.",
  ],
  flags: {
    key: { value: "COLUMNS", repeats: true, help: "The columns that identify a row" },
    "event-format": { value: "FORMAT", help: "rows (the default) or debezium" },
    "envelope-column": {
      value: "NAME=PATH",
      option: "envelopeColumns",
      repeats: true,
      help: "Debezium: fills a column, as in lsn=source.lsn",
    },
    "unavailable-value": { value: "TEXT", help: "Debezium: the connector's unavailable.value.placeholder" },
    "toasted-nulls": {
      value: "ACTION",
      help: "Debezium: refuse (the default), keep or store, for a NULL over a long array",
    },
    "epoch-unit": {
      value: "NAME=UNIT",
      option: "epochUnits",
      repeats: true,
      help: "Debezium without schemas: ms, us or ns for a column's times",
    },
    "truncate-nanos": { help: "Debezium: drop the digits of a second that a column cannot hold" },
    "delete-when": { value: "EXPR", help: "An event (s) for which this holds deletes its key" },
    partial: { help: "An absent field keeps its value, and null clears it" },
    ...GUARD_FLAGS,
    "date-format": { value: "FORMAT", help: "Such as DD/MM/YYYY, for dates that are not ISO's" },
    "decimal-separator": { value: "MARK", help: "A point or a comma, for numbers in strings" },
    "app-id": { value: "NAME", help: "With --offset, applies this job's events exactly once" },
    offset: { value: "FIELD", help: "A whole number that ascends within a partition" },
    partition: { value: "FIELD", help: "The event's source partition" },
    topic: { value: "FIELD", help: "The event's topic; by default topic, unless that is a column" },
    "no-topic": { excludes: "topic", help: "The events name no topic" },
    "batch-size": { value: "N", help: "The most events of one commit; by default 10000" },
    "batch-bytes": { value: "SIZE", help: "A batch also ends at this size; by default 16MB" },
    "batch-time": { value: "DURATION", help: "The longest wait for a batch to fill; by default 1s" },
    "dead-letter": { value: "FILE", help: "Add bad events to this file, and go on" },
    "max-rejected-share": {
      value: "SHARE",
      help: "Stop once more of the recent events are bad; by default 0.5",
    },
    "from-dead-letters": { help: "The input is a mended dead-letter file; offsets stay as they are" },
    "evolve-schema": { help: "Add the events' new columns" },
    exclude: { value: "COLUMNS", repeats: true, help: "Fields that are never stored" },
    mode: { value: "MODE", help: "merge-on-read or copy-on-write; by default the table decides" },
    "no-compact": { help: "Leave small files as they are" },
    "max-metadata-size": { value: "SIZE", help: "Iceberg: stop at this size; in a catalog by default 15MB" },
    "key-index-size": {
      value: "SIZE",
      help: "Memory for the table's keys; by default a quarter of --memory-limit",
    },
    ...PARAMETER_FLAGS,
    ...DEVICE_FLAGS,
    ...RETENTION_FLAGS,
    ...TABLE_FLAGS,
  },
  examples: [
    `stream lake/orders --key id --delete-when "s.op = 'd'" < changes.jsonl`,
    "stream lake/orders --key id --event-format debezium --app-id orders --partition partition --offset offset",
  ],

  async run(invocation) {
    const { args, terminal, signal } = invocation;
    const isJson = args.has("json");
    let reported = 0;
    const options = {
      ...args.options("upsertStream"),
      onWarning: ({ code, message }: StreamWarning) => terminal.note([`warning ${code}: ${message}`]),
      onBatch: async (totals: StreamResult) => {
        const fresh = totals.ignoredColumns.slice(reported);
        reported += fresh.length;
        if (!isJson && fresh.length > 0) await terminal.note([`Ignored fields: ${fresh.join(", ")}.`]);
        if (isJson) await terminal.print([jsonText(totals)]).catch(unlessOutputClosed);
        else terminal.showProgress(summary(totals));
      },
    };
    refuseOwnInput(options.deadLetter);
    const table = await openTable(invocation);
    // Not at the top, where --help would load them too.
    const maxBytes = options.fromDeadLetters
      ? (await import("../../streaming/dead-letters.js")).MAX_LETTER_BYTES
      : (await import("../../streaming/events.js")).MAX_EVENT_BYTES;
    try {
      const result = await table.upsertStream(linesOf(process.stdin, maxBytes, signal), options);
      const ran = result.deviceReason === undefined ? [] : [`The last batch: ${result.deviceReason}.`];
      if (!isJson) await terminal.print([`${summary(result)}.`, ...ran]);
    } finally {
      // After a failure, a producer that is still there would keep the process alive.
      process.stdin.destroy();
    }
  },
};
