import type { Command } from "../command.js";
import { UsageError } from "../failures.js";
import { BRANCH_FLAGS, COMMON_FLAGS, DRY_RUN_FLAGS, openTable } from "../options.js";
import { jsonText } from "../output/values.js";
import { VERSION_FLAGS, versionOf } from "./describe.js";

export const restore: Command = {
  name: "restore",
  summary: "Bring back the rows of an earlier version",
  operands: ["TABLE"],
  requiredFlags: "(--version N | --timestamp TIME | --snapshot-id ID)",
  flags: { ...VERSION_FLAGS, ...DRY_RUN_FLAGS, ...BRANCH_FLAGS, ...COMMON_FLAGS },
  examples: ["restore lake/orders --version 41", "restore lake/orders --timestamp 2026-01-31T12:00:00Z"],

  async run(invocation) {
    const { args, terminal, signal } = invocation;
    const [version, dryRun] = [versionOf(args), args.has("dry-run")];
    if (version === undefined) throw new UsageError("Give --version, --timestamp or --snapshot-id.");
    const result = await (
      await openTable(invocation)
    ).restore({ version, dryRun, branch: args.text("branch"), signal });
    const line = `${dryRun ? "Would restore" : "Restored"} version ${result.restoredVersion}. The table is at version ${result.version}.`;
    await terminal.print([args.has("json") ? jsonText(result) : line]);
  },
};
