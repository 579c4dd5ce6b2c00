// How each kind of failure ends the process.
import { constants } from "node:os";
import {
  CommitUnknownError,
  ConflictError,
  InvalidInputError,
  LakemergeError,
  messageOf,
} from "../errors.js";
import { OutputClosed } from "./output/terminal.js";

/** The command line is wrong. */
export class UsageError extends LakemergeError<"USAGE"> {
  constructor(message: string) {
    super("USAGE", message);
  }
}

export class Interrupted extends Error {
  constructor(readonly signalName: NodeJS.Signals) {
    super(`Stopped by ${signalName}.`);
  }
}

function exitCodeOf(error: unknown): number {
  if (error instanceof UsageError || error instanceof InvalidInputError) return 2;
  if (error instanceof ConflictError) return 3;
  return error instanceof CommitUnknownError ? 4 : 1;
}

/** `argv` is the command line, which may be too faulty to have been read. */
export function describeFailure(
  error: unknown,
  signal: AbortSignal,
  argv: readonly string[] = [],
): { exitCode: number; lines: string[] } {
  if (error instanceof OutputClosed) return { exitCode: 0, lines: [] };
  const isJson = argv.slice(0, argv.includes("--") ? argv.indexOf("--") : undefined).includes("--json");
  const asJson = (code: string, message: string): string[] => [JSON.stringify({ error: { code, message } })];
  // An unknown outcome must be reported as such, whatever caused it.
  if (signal.reason instanceof Interrupted && !(error instanceof CommitUnknownError)) {
    const { signalName, message } = signal.reason;
    return {
      exitCode: 128 + constants.signals[signalName],
      lines: isJson ? asJson("INTERRUPTED", message) : [message],
    };
  }
  const code = error instanceof LakemergeError ? String(error.code) : "INTERNAL";
  const message = messageOf(error).trimEnd();
  // Further lines are indented, so that a value in the message cannot pass for a message of its own.
  const [first = "", ...rest] = message.split("\n");
  return {
    exitCode: exitCodeOf(error),
    lines: isJson ? asJson(code, message) : [`error ${code}: ${first}`, ...rest.map((line) => `  ${line}`)],
  };
}
