import type { Lake } from "../api/lake.js";
import type { Arguments, Flags } from "./arguments.js";
import type { Terminal } from "./output/terminal.js";

/** What a running command works with. */
export interface Invocation {
  readonly args: Arguments;
  readonly terminal: Terminal;
  readonly signal: AbortSignal;
  /** Loads DuckDB, so a command checks its flags first. The lake is closed when the command ends. */
  readonly openLake: () => Promise<Lake>;
}

export interface Command {
  readonly name: string;
  readonly summary: string;
  readonly operands: readonly string[];
  /** The flags that must be given, as the usage line shows them. */
  readonly requiredFlags?: string;
  readonly details?: readonly string[];
  readonly flags: Flags;
  /** Each is what follows `lakemerge`. */
  readonly examples: readonly string[];
  run(invocation: Invocation): Promise<void>;
}
