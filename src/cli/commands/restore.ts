import type { Command } from "../command.js";
import { BRANCH_FLAGS, TABLE_FLAGS, DRY_RUN_FLAGS, openTable } from "../options.js";
import { restoreLines } from "../output/reports.js";
import { jsonText } from "../output/values.js";
import { readVersion, VERSION_DETAILS } from "../versions.js";

export const restore: Command = {
  name: "restore",
  summary: "Bring back the rows of an earlier version",
  operands: ["TABLE"],
  requiredFlags: "--version VERSION",
  details: [VERSION_DETAILS],
  flags: {
    version: { value: "VERSION", read: readVersion, help: "The one to bring back" },
    ...DRY_RUN_FLAGS,
    ...BRANCH_FLAGS,
    ...TABLE_FLAGS,
  },
  examples: ["restore lake/orders --version 41", "restore lake/orders --version 2026-01-31T12:00:00Z"],

  async run(invocation) {
    const { args, terminal, signal } = invocation;
    const options = { ...args.options("restore"), signal };
    const table = await openTable(invocation);
    terminal.showProgress("restoring");
    const result = await table.restore(options);
    await terminal.print(args.has("json") ? [jsonText(result)] : restoreLines(result, args.has("dry-run")));
  },
};
