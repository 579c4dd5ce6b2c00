import { readFile } from "node:fs/promises";
import type { Lake } from "../api/lake.js";
import { present } from "../errors.js";
import { withCallSignal } from "../storage/call-signal.js";
import { packageFile } from "../util/package-files.js";
import { suggestion } from "../util/suggestion.js";
import { Arguments } from "./arguments.js";
import type { Command } from "./command.js";
import { alter } from "./commands/alter.js";
import { append } from "./commands/append.js";
import { changes } from "./commands/changes.js";
import { compact } from "./commands/compact.js";
import { create } from "./commands/create.js";
import { describe } from "./commands/describe.js";
import { drop } from "./commands/drop.js";
import { erase } from "./commands/erase.js";
import { history } from "./commands/history.js";
import { mirror } from "./commands/mirror.js";
import { offsets } from "./commands/offsets.js";
import { overwrite } from "./commands/overwrite.js";
import { rename } from "./commands/rename.js";
import { restore } from "./commands/restore.js";
import { sql } from "./commands/sql.js";
import { stream } from "./commands/stream.js";
import { tables } from "./commands/tables.js";
import { upsert } from "./commands/upsert.js";
import { vacuum } from "./commands/vacuum.js";
import { verify } from "./commands/verify.js";
import { UsageError } from "./failures.js";
import { commandHelp, overview, usageLine } from "./help.js";
import { connectOptions } from "./options.js";
import type { Terminal } from "./output/terminal.js";

/** By the job that they do. */
const GROUPS = {
  "Change rows": [upsert, append, overwrite, sql],
  "Feed changes in": [mirror, stream, offsets],
  "Look at a table": [describe, history, changes, tables],
  "Make and change tables": [create, alter, rename, drop],
  "Keep a table in order": [compact, vacuum, verify, restore, erase],
};

export const COMMANDS: readonly Command[] = Object.values(GROUPS).flat();

function findCommand(name: string): Command {
  const command = COMMANDS.find((candidate) => candidate.name === name);
  if (command) return command;
  const names = COMMANDS.map((candidate) => candidate.name);
  let hint = suggestion(name, names);
  if (/^(select|insert|merge|update|delete|explain|query)\b/i.test(name)) hint = " Did you mean sql?";
  else if (/^(optimi[sz]e|reorg)$/i.test(name)) hint = " Did you mean compact?";
  else if (name.startsWith("-")) hint = " Flags go after the command.";
  throw new UsageError(`There is no command "${name}".${hint}\nThe commands are ${names.join(", ")}.`);
}

async function packageVersion(): Promise<string> {
  const manifest = await readFile(present(packageFile("package.json")), "utf8");
  return (JSON.parse(manifest) as { version: string }).version;
}

async function runCommand(
  command: Command,
  words: readonly string[],
  terminal: Terminal,
  signal: AbortSignal,
): Promise<void> {
  let lake: Lake | undefined;
  try {
    const args = new Arguments(words, command.flags);
    if (args.has("help")) {
      await terminal.print(commandHelp(command));
      return;
    }
    args.expectOperands(command.operands);
    const options = connectOptions(args, command.operands[0]);
    const openLake = async (): Promise<Lake> => {
      const { connect } = await import("../api/lake.js");
      return (lake ??= await connect(options));
    };
    await withCallSignal(signal, () => command.run({ args, terminal, signal, openLake }));
  } catch (error) {
    if (!(error instanceof UsageError)) throw error;
    throw new UsageError(`${error.message}\n${usageLine(command)}\nSee lakemerge ${command.name} --help`);
  } finally {
    await lake?.close();
  }
}

/** Runs one command line, and returns or throws only once everything is cleaned up. */
export async function dispatch(
  argv: readonly string[],
  terminal: Terminal,
  signal: AbortSignal,
): Promise<void> {
  const [name = "help", ...words] = argv;
  if (name === "--version" || name === "-v") {
    await terminal.print([await packageVersion()]);
  } else if (["help", "--help", "-h"].includes(name)) {
    await terminal.print(words[0] === undefined ? overview(GROUPS) : commandHelp(findCommand(words[0])));
  } else {
    await runCommand(findCommand(name), words, terminal, signal);
  }
}
