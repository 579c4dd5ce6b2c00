import type { Command } from "../command.js";
import {
  DYNAMIC_FLAGS,
  openTable,
  PARAMETER_FLAGS,
  TABLE_FLAGS,
  taskOptions,
  WRITE_FLAGS,
} from "../options.js";
import { printWriteResult } from "../output/write-result.js";
import { FILE_DETAILS, SOURCE_FLAGS, withSource } from "../source.js";

export const overwrite: Command = {
  name: "overwrite",
  summary: "Replace a table's rows, or some of them, by a file's",
  operands: ["TABLE", "FILE"],
  details: [FILE_DETAILS],
  flags: {
    where: { value: "EXPR", help: "The rows to replace; every row of FILE must meet it too" },
    ...DYNAMIC_FLAGS,
    ...PARAMETER_FLAGS,
    ...SOURCE_FLAGS,
    ...WRITE_FLAGS,
    ...TABLE_FLAGS,
  },
  examples: [`overwrite lake/events january.parquet --where "ts >= '2026-01-01' AND ts < '2026-02-01'"`],

  async run(invocation) {
    const { args } = invocation;
    const options = { ...args.options("overwrite"), ...taskOptions(invocation) };
    const table = await openTable(invocation);
    const result = await withSource(invocation, args.operand(1), (source) =>
      table.overwrite(source, options),
    );
    await printWriteResult(invocation, result);
  },
};
