import type { Command } from "../command.js";
import {
  BRANCH_FLAGS,
  DIALECT_FLAGS,
  DRY_RUN_FLAGS,
  EXECUTOR_FLAGS,
  openTable,
  TABLE_FLAGS,
  taskOptions,
} from "../options.js";
import { compactLines } from "../output/reports.js";
import { jsonText } from "../output/values.js";

export const compact: Command = {
  name: "compact",
  summary: "Merge small files, and drop deleted rows from files",
  operands: ["TABLE"],
  flags: {
    "target-file-size": { value: "SIZE", help: "Such as 256MB; by default the table's own" },
    "deleted-share": {
      value: "SHARE",
      help: "Rewrite files with this share of deleted rows; by default 0.2",
    },
    purge: { help: "Rewrite every file that holds a deleted row or a dropped column" },
    index: { help: "Rewrite every file whose key index is missing or damaged" },
    "sort-by": {
      value: "COLUMNS",
      repeats: true,
      help: "Rewrite every partition in this order, such as 'day DESC,id'",
    },
    "zorder-by": {
      value: "COLUMNS",
      repeats: true,
      help: "Rewrite every partition for filters on any of these",
    },
    where: { value: "CONDITION", help: "Take only the files that may hold such rows" },
    ...DIALECT_FLAGS,
    ...DRY_RUN_FLAGS,
    ...EXECUTOR_FLAGS,
    ...BRANCH_FLAGS,
    ...TABLE_FLAGS,
  },
  examples: ["compact lake/orders", "compact lake/orders --purge", "compact lake/orders --sort-by id"],

  async run(invocation) {
    const { args, terminal } = invocation;
    const options = { ...args.options("compact"), ...taskOptions(invocation) };
    const table = await openTable(invocation);
    terminal.showProgress("compacting");
    const result = await table.compact(options);
    await terminal.print(args.has("json") ? [jsonText(result)] : compactLines(result, args.has("dry-run")));
  },
};
