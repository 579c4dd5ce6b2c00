import { expect, test } from "vitest";
import { type Call, optionNames } from "../../src/api/options.js";
import { Arguments, optionOf } from "../../src/cli/arguments.js";
import { upsert } from "../../src/cli/commands/upsert.js";
import { COMMANDS } from "../../src/cli/dispatch.js";
import { readOptions } from "../../src/cli/source.js";

/** The calls whose options each command reads, beside those of `connect`. */
const CALLS: Record<string, Call[]> = {
  create: ["a catalog's createTable", "a file source"],
  append: ["a write", "a file source"],
  upsert: ["upsert", "a file source"],
  mirror: ["mirror"],
  stream: ["upsertStream"],
  offsets: ["upsertStream"],
  overwrite: ["overwrite", "a file source"],
  sql: ["a write", "a file source"],
  alter: ["alter", "an alteration"],
  describe: ["describe"],
  history: ["history"],
  changes: ["changes"],
  compact: ["compact"],
  vacuum: ["vacuum"],
  verify: ["verify"],
  restore: ["restore"],
  erase: ["erase"],
  drop: ["dropTable"],
  rename: [],
  tables: [],
};

// A flag that stands for no option would be taken, and then ignored.
test.each(COMMANDS)(
  "each flag of $name stands for an option, or is marked as the command's own",
  (command) => {
    const known = ["connect" as const, ...CALLS[command.name]!].flatMap(optionNames);
    const options = Object.entries(command.flags).map(([name, flag]) => optionOf(name, flag));
    expect(options.filter((option) => option !== false && !known.includes(option))).toEqual([]);
  },
);

test("the source's format and the table's stay apart", () => {
  const args = new Arguments(["--input-format", "csv", "--format", "delta"], upsert.flags);
  expect(readOptions(args)).toEqual({ format: "csv" });
  expect(args.options("openTable")).toEqual({ format: "delta" });
});
