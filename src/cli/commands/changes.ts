import { IN_BATCHES } from "../../api/in-batches.js";
import type { ChangesOptions } from "../../api/types/reading.js";
import type { Row } from "../../api/types/values.js";
import { CHANGE_TYPE, COMMIT_TIMESTAMP, COMMIT_VERSION } from "../../table/feed.js";
import type { Command, Invocation } from "../command.js";
import { UsageError } from "../failures.js";
import { BRANCH_FLAGS, TABLE_FLAGS, openTable } from "../options.js";
import { fileTarget, OUTPUT_FLAGS } from "../output/file-target.js";
import { printFacts, printRows } from "../output/rows.js";
import { readVersion, VERSION_DETAILS } from "../versions.js";

function commitPrinter(invocation: Invocation): ChangesOptions["onCommit"] {
  const { args } = invocation;
  if (!args.has("commit-marks")) return undefined;
  if (!args.has("json")) throw new UsageError("--commit-marks needs --json.");
  return ({ version, timestamp, snapshotId, changes }) =>
    printFacts(invocation, {
      [CHANGE_TYPE]: "commit",
      [COMMIT_VERSION]: version,
      [COMMIT_TIMESTAMP]: timestamp,
      snapshotId,
      changes,
    });
}

/** Starts a new table whenever the columns change, as they may while following. */
async function printByColumns(invocation: Invocation, batches: AsyncGenerator<Row[]>): Promise<void> {
  const columnsOf = (rows: readonly Row[]): string => JSON.stringify(Object.keys(rows[0] ?? {}));
  let next = await batches.next();
  async function* whileAlike(): AsyncGenerator<Row[]> {
    const columns = next.done ? undefined : columnsOf(next.value);
    for (; !next.done && columnsOf(next.value) === columns; next = await batches.next()) yield next.value;
  }
  do await printRows(invocation, whileAlike());
  while (!next.done);
}

export const changes: Command = {
  name: "changes",
  summary: "Stream the rows that commits inserted, updated and deleted",
  operands: ["TABLE"],
  requiredFlags: "--from VERSION",
  details: [
    `${VERSION_DETAILS} Both ends are included.`,
    "Rows come by commit, and within one as deletes, preimages, postimages and inserts.",
  ],
  flags: {
    from: { value: "VERSION", read: readVersion, help: "The first commit" },
    to: { value: "VERSION", read: readVersion, help: "The last commit; by default the newest" },
    follow: { help: "Wait for new commits" },
    "poll-interval": { value: "DURATION", help: "How often --follow looks for them; by default 1s" },
    key: { value: "COLUMNS", repeats: true, help: "Pairs updates where rows have no ids" },
    columns: { value: "COLUMNS", repeats: true, help: "Only these of the table's columns" },
    "commit-marks": { option: false, help: "With --json, print a line at the end of each commit" },
    ...OUTPUT_FLAGS,
    ...BRANCH_FLAGS,
    ...TABLE_FLAGS,
  },
  examples: [
    "changes lake/orders --from 3 --to 7",
    "changes lake/orders --from 8 --follow --json --commit-marks",
  ],

  async run(invocation) {
    const { args, signal } = invocation;
    const options = { ...args.options("changes"), onCommit: commitPrinter(invocation), signal };
    const target = fileTarget(args);
    const endless = ["follow", "commit-marks"].find((flag) => target && args.has(flag));
    if (endless !== undefined)
      throw new UsageError(
        `--${endless} does not go with --output, whose file appears only once it is whole.`,
      );
    const table = await openTable(invocation);
    invocation.terminal.showProgress("reading changes");
    const chunks = table[IN_BATCHES](options);
    if (target) await (await import("../output/files.js")).writeResult(invocation, target, chunks);
    else await printByColumns(invocation, (await import("../../changes/feed.js")).feedRows(chunks));
  },
};
