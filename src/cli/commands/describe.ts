import type { Version } from "../../api/types.js";
import type { Arguments, Flags } from "../arguments.js";
import type { Command } from "../command.js";
import { UsageError } from "../failures.js";
import { BRANCH_FLAGS, COMMON_FLAGS, openTable } from "../options.js";
import { printDescription } from "../output/description.js";

export const VERSION_FLAGS: Flags = {
  version: { value: "N", help: "As of this version" },
  timestamp: { value: "TIME", help: "As of this moment, in ISO 8601" },
  "snapshot-id": { value: "ID", help: "As of this Iceberg snapshot" },
};

export function versionOf(args: Arguments): Version | undefined {
  args.atMostOneOf("version", "timestamp", "snapshot-id");
  const timestamp = args.text("timestamp");
  if (timestamp !== undefined) return { timestamp };
  const snapshotId = args.text("snapshot-id");
  if (snapshotId === undefined) return args.integer("version", 0);
  if (!/^-?\d+$/.test(snapshotId))
    throw new UsageError(`--snapshot-id must be a number, not "${snapshotId}".`);
  return { snapshotId };
}

export const describe: Command = {
  name: "describe",
  summary: "Show a table's columns, size, health and properties",
  operands: ["TABLE"],
  flags: {
    ...VERSION_FLAGS,
    ...BRANCH_FLAGS,
    ...COMMON_FLAGS,
  },
  examples: ["describe lake/orders", "describe lake/orders --timestamp 2026-01-31T12:00:00Z --json"],

  async run(invocation) {
    const { args } = invocation;
    const version = versionOf(args);
    const table = await openTable(invocation);
    await printDescription(invocation, await table.describe({ version, branch: args.text("branch") }));
  },
};
