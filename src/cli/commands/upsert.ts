import type { Command } from "../command.js";
import { UsageError } from "../failures.js";
import { COMMON_FLAGS, PARAMETER_FLAGS, parameters, WRITE_FLAGS, writeOptions } from "../options.js";
import { printWriteResult } from "../output/write-result.js";
import { FILE_DETAILS, SOURCE_FLAGS, withSource } from "../source.js";

export const upsert: Command = {
  name: "upsert",
  summary: "Insert, update or delete rows by key",
  operands: ["TABLE", "FILE"],
  requiredFlags: "--key COLUMNS",
  details: [FILE_DETAILS],
  flags: {
    key: { value: "COLUMNS", repeats: true, help: "The columns that identify a row, such as region,id" },
    "order-by": {
      value: "COLUMNS",
      repeats: true,
      help: "Of several source rows with one key, the greatest wins",
    },
    "delete-when": { value: "EXPR", help: "A source row (s) for which this holds deletes its key" },
    ...PARAMETER_FLAGS,
    ...SOURCE_FLAGS,
    ...WRITE_FLAGS,
    ...COMMON_FLAGS,
  },
  examples: [
    "upsert lake/orders changes.csv --key id",
    `upsert lake/orders - --key id --order-by seq --delete-when "s.op = 'd'" --dry-run < changes.jsonl`,
  ],

  async run(invocation) {
    const { args, openLake } = invocation;
    const key = args.columns("key");
    if (!key) throw new UsageError("--key is missing.");
    const options = {
      ...writeOptions(invocation),
      key,
      orderBy: args.columns("order-by"),
      deleteWhen: args.text("delete-when"),
      params: parameters(args),
    };
    const table = await (await openLake()).openTable(args.operand(0));
    const result = await withSource(invocation, args.operand(1), (source) => table.upsert(source, options));
    await printWriteResult(invocation, result);
  },
};
