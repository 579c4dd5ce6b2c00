import type { Command } from "../command.js";
import { COMMON_FLAGS } from "../options.js";
import { jsonText } from "../output/values.js";

export const rename: Command = {
  name: "rename",
  summary: "Give a catalog's table another name",
  operands: ["TABLE", "NAME"],
  requiredFlags: "--catalog NAME",
  flags: COMMON_FLAGS,
  examples: ["rename sales.orders_new sales.orders --catalog prod"],

  async run({ args, terminal, openLake }) {
    const [catalog, from, to] = [args.required("catalog"), args.operand(0), args.operand(1)];
    await (await openLake()).catalog(catalog).renameTable(from, to);
    await terminal.print([args.has("json") ? jsonText({ from, to }) : `Renamed ${from} to ${to}.`]);
  },
};
