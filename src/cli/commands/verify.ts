import { CorruptTableError } from "../../errors.js";
import { countText, sizeText } from "../../util/amounts.js";
import type { Command } from "../command.js";
import { BRANCH_FLAGS, openTable, TABLE_FLAGS, taskOptions } from "../options.js";
import { factLines } from "../output/layout.js";
import { jsonText } from "../output/values.js";
import { readVersion, VERSION_DETAILS } from "../versions.js";

export const verify: Command = {
  name: "verify",
  summary: "Read every file of a table, and list what is damaged",
  operands: ["TABLE"],
  details: [
    "It checks sizes, row counts, page checksums, deletion vectors and key indexes.",
    VERSION_DETAILS,
  ],
  flags: {
    version: { value: "VERSION", read: readVersion, help: "As of this version; by default the newest" },
    ...BRANCH_FLAGS,
    ...TABLE_FLAGS,
  },
  examples: ["verify lake/orders"],

  async run(invocation) {
    const { args, terminal } = invocation;
    const options = { ...args.options("verify"), ...taskOptions(invocation) };
    const table = await openTable(invocation);
    terminal.showProgress("verifying");
    const result = await table.verify(options);
    const { version, files, problems, bytesUnchecked } = result;
    const facts = factLines({
      rows: countText(result.rows),
      "files with deletes": countText(result.filesWithDeletes),
      "files with a key index": countText(result.filesWithIndex),
      "pages with checksums": sizeText(result.bytesChecked),
      "pages without":
        bytesUnchecked > 0
          ? `${sizeText(bytesUnchecked)}, in which a changed value would not show`
          : undefined,
    });
    const whole = [
      `No damage found in the ${countText(files, "data file")} of version ${version}.`,
      ...facts.map((line) => `  ${line}`),
    ];
    const lines = problems.length > 0 ? problems.map(({ message }) => message) : whole;
    await terminal.print(args.has("json") ? [jsonText(result)] : lines);
    if (problems.length === 0) return;
    throw new CorruptTableError(
      "DAMAGED_FILE",
      `${countText(problems.length)} of the ${countText(files, "data file")} of version ${version} failed to verify`,
    );
  },
};
