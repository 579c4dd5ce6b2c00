import { LakemergeError } from "../../errors.js";
import type { EraseResult } from "../../maintenance/types.js";
import { countText } from "../../util/amounts.js";
import type { Command } from "../command.js";
import {
  EXECUTOR_FLAGS,
  LIMIT_FLAGS,
  openTable,
  ORPHAN_FLAGS,
  PARAMETER_FLAGS,
  TABLE_FLAGS,
  taskOptions,
} from "../options.js";
import { jsonText } from "../output/values.js";

function advice({ retryAfter, since, rowsLeft, leftovers }: EraseResult): string {
  const needsMore = leftovers.some(({ kind }) => kind !== "logFiles" && kind !== "youngFiles");
  if (rowsLeft > 0) return `Another writer has added ${countText(rowsLeft, "such row")}. Run it again now`;
  const when = [
    needsMore && "once you have done what is listed",
    retryAfter !== undefined && `after ${retryAfter}`,
  ];
  return `Run it again ${when.filter(Boolean).join(" and ")}, with --since ${since}`;
}

export const erase: Command = {
  name: "erase",
  summary: "Delete rows, and remove their values from storage",
  operands: ["TABLE"],
  requiredFlags: "--where CONDITION",
  details: [
    "It also expires every earlier version, so it cannot be undone.",
    "It exits with 1 while any file may still hold the values, and says when to run it again.",
  ],
  flags: {
    where: { value: "CONDITION", help: "The rows to erase" },
    since: { value: "TIME", help: "What an earlier run for the same rows said to give" },
    ...LIMIT_FLAGS,
    ...ORPHAN_FLAGS,
    ...PARAMETER_FLAGS,
    ...EXECUTOR_FLAGS,
    ...TABLE_FLAGS,
  },
  examples: ['erase lake/orders --where "customer = ?" --param c7'],

  async run(invocation) {
    const { args, terminal } = invocation;
    const options = { ...args.options("erase"), ...taskOptions(invocation) };
    const result = await (await openTable(invocation)).erase(options);
    const lines = [
      `Deleted ${countText(result.deleted, "row")}.${result.isErased ? " No file of the table holds them." : ""}`,
      ...result.leftovers.map(({ message }) => `  ${message}`),
    ];
    await terminal.print(args.has("json") ? [jsonText(result)] : lines);
    if (!result.isErased)
      throw new LakemergeError("NOT_ERASED", `The values may still be in storage. ${advice(result)}`);
  },
};
