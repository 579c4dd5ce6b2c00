import type { Command } from "../command.js";
import { COMMON_FLAGS } from "../options.js";
import { dropLines } from "../output/reports.js";
import { jsonText } from "../output/values.js";

export const drop: Command = {
  name: "drop",
  summary: "Take a table out of its catalog, or delete it with its files",
  operands: ["TABLE"],
  flags: {
    purge: { help: "Delete its files too, for good; a table in a folder needs this" },
    "if-exists": { help: "Do nothing if there is no such table" },
    ...COMMON_FLAGS,
  },
  examples: ["drop lake/scratch --purge", "drop sales.old_orders --catalog prod"],

  async run({ args, terminal, openLake }) {
    const [options, catalog] = [args.options("dropTable"), args.text("catalog")];
    const lake = await openLake();
    const result = await (catalog === undefined ? lake : lake.catalog(catalog)).dropTable(
      args.operand(0),
      options,
    );
    await terminal.print(args.has("json") ? [jsonText(result)] : dropLines(result));
  },
};
