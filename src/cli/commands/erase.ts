import { LakemergeError } from "../../errors.js";
import type { EraseResult } from "../../maintenance/types.js";
import { countText } from "../../util/amounts.js";
import type { Command } from "../command.js";
import {
  DRY_RUN_FLAGS,
  EXECUTOR_FLAGS,
  LIMIT_FLAGS,
  openTable,
  ORPHAN_FLAGS,
  PARAMETER_FLAGS,
  TABLE_FLAGS,
  taskOptions,
} from "../options.js";
import { jsonText } from "../output/values.js";

function advice({ retryAfter, rowsLeft, leftovers }: EraseResult): string {
  const needsMore = leftovers.some(({ kind }) => kind !== "logFiles" && kind !== "youngFiles");
  if (rowsLeft > 0) return `Another writer has added ${countText(rowsLeft, "such row")}. Run it again now`;
  const when = [
    needsMore && "once you have done what is listed",
    retryAfter !== undefined && `after ${retryAfter}`,
  ];
  return `Run it again ${when.filter(Boolean).join(" and ")}`;
}

function headline({ deleted, versionsExpired, isErased }: EraseResult, isDryRun: boolean): string {
  const [rows, versions] = [countText(deleted, "row"), countText(versionsExpired, "earlier version")];
  if (isDryRun)
    return `Dry run: it would delete ${rows}, and expire ${versions} of those that the table has. Nothing was written.`;
  const done = deleted === 0 ? "No row meets the condition." : `Deleted ${rows}.`;
  return `${done} Expired ${versions}.${isErased ? " No file of the table holds such a row." : ""}`;
}

export const erase: Command = {
  name: "erase",
  summary: "Delete rows, and remove their values from storage",
  operands: ["TABLE"],
  requiredFlags: "--where CONDITION",
  details: [
    "If any version may hold such a row, every earlier version expires. That cannot be undone.",
    "It exits with 1 while any file may still hold the values, and says when to run it again.",
  ],
  flags: {
    where: { value: "CONDITION", help: "The rows to erase" },
    ...DRY_RUN_FLAGS,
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
      headline(result, args.has("dry-run")),
      ...result.leftovers.map(({ message }) => `  ${message}`),
    ];
    await terminal.print(args.has("json") ? [jsonText(result)] : lines);
    if (!result.isErased && !args.has("dry-run"))
      throw new LakemergeError("NOT_ERASED", `The values may still be in storage. ${advice(result)}`);
  },
};
