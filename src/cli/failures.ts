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

export function describeFailure(error: unknown, signal: AbortSignal): { exitCode: number; lines: string[] } {
  if (error instanceof OutputClosed) return { exitCode: 0, lines: [] };
  // An unknown outcome must be reported as such, whatever caused it.
  if (signal.reason instanceof Interrupted && !(error instanceof CommitUnknownError)) {
    return { exitCode: 128 + constants.signals[signal.reason.signalName], lines: [signal.reason.message] };
  }
  const code = error instanceof LakemergeError ? String(error.code) : "INTERNAL";
  // Further lines are indented, so that a value in the message cannot pass for a message of its own.
  const [first = "", ...rest] = messageOf(error).trimEnd().split("\n");
  return {
    exitCode: exitCodeOf(error),
    lines: [`error ${code}: ${first}`, ...rest.map((line) => `  ${line}`)],
  };
}
