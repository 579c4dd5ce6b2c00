import type { Command } from "../command.js";
import { TABLE_FLAGS, DRY_RUN_FLAGS, openTable, ORPHAN_FLAGS, RETENTION_FLAGS } from "../options.js";
import { vacuumLines } from "../output/reports.js";
import { jsonText } from "../output/values.js";

export const vacuum: Command = {
  name: "vacuum",
  summary: "Expire old versions, and delete the files that no version needs",
  operands: ["TABLE"],
  details: ["By default it keeps what the table's properties say, or else 7 days."],
  flags: {
    ...RETENTION_FLAGS,
    ...ORPHAN_FLAGS,
    ...DRY_RUN_FLAGS,
    ...TABLE_FLAGS,
  },
  examples: [
    "vacuum lake/orders --dry-run",
    "vacuum lake/orders --retain 1d",
    "vacuum lake/orders --retain 0 --orphan-grace 0",
  ],

  async run(invocation) {
    const { args, terminal, signal } = invocation;
    const options = { ...args.options("vacuum"), signal };
    const table = await openTable(invocation);
    terminal.showProgress("vacuuming");
    const result = await table.vacuum(options);
    await terminal.print(args.has("json") ? [jsonText(result)] : vacuumLines(result));
  },
};
