import type { VacuumOptions } from "../../api/types.js";
import type { Arguments, Flags } from "../arguments.js";
import type { Command } from "../command.js";
import { COMMON_FLAGS, DRY_RUN_FLAGS, openTable } from "../options.js";
import { countText, sizeText } from "../output/text.js";
import { jsonText } from "../output/values.js";

export const RETENTION_FLAGS: Flags = {
  retain: { value: "TIME", help: "Keep the versions of this span, such as 7d, 12h or 0" },
  "retain-versions": { value: "N", help: "Keep the newest N versions" },
};

export function retention(args: Arguments): Pick<VacuumOptions, "retain" | "retainVersions"> {
  return { retain: args.text("retain"), retainVersions: args.integer("retain-versions", 1) };
}

export const vacuum: Command = {
  name: "vacuum",
  summary: "Expire old versions, and delete the files that no version needs",
  operands: ["TABLE"],
  details: ["By default it keeps what the table's properties say, or else 7 days."],
  flags: {
    ...RETENTION_FLAGS,
    "orphan-grace": {
      value: "TIME",
      help: "Keep uncommitted files this long; below the table's 3d, only while nobody writes",
    },
    ...DRY_RUN_FLAGS,
    ...COMMON_FLAGS,
  },
  examples: ["vacuum lake/orders --dry-run", "vacuum lake/orders --retain 1d"],

  async run(invocation) {
    const { args, terminal, signal } = invocation;
    const options = {
      ...retention(args),
      orphanGrace: args.text("orphan-grace"),
      dryRun: args.has("dry-run"),
      signal,
    };
    const table = await openTable(invocation);
    terminal.showProgress("vacuuming");
    const result = await table.vacuum(options);
    const versions = countText(result.expiredVersions, "version");
    const files = `${countText(result.filesRemoved, "file")} (${sizeText(result.bytesRemoved)})`;
    const lines = [
      options.dryRun
        ? `Would expire ${versions}, and delete ${files}.`
        : `Expired ${versions}, and deleted ${files}.`,
      ...(result.files ?? []).map((location) => `  ${location}`),
      ...(result.leftovers.length > 0 ? ["What may still hold deleted values:"] : []),
      ...result.leftovers.map(({ message }) => `  ${message}`),
    ];
    await terminal.print(args.has("json") ? [jsonText(result)] : lines);
  },
};
