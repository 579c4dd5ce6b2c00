import type { Writable } from "node:stream";
import { StorageError } from "../../errors.js";
import { escapeControls } from "./text.js";

const CLEAR_LINE = "\r\x1b[K";

/** The reader of standard output has left, as `head` does. */
export class OutputClosed extends Error {}

/** The only way out to standard output and standard error. No control character in a line gets through. */
export class Terminal {
  /** Redraws the progress line, for as long as there is one. */
  #ticker: NodeJS.Timeout | undefined;
  #panelLines = 0;

  constructor(
    private readonly stdout: Writable,
    private readonly stderr: Writable & {
      readonly isTTY?: boolean;
      readonly columns?: number;
      readonly rows?: number;
    },
    private readonly signal: AbortSignal,
  ) {
    // Each write's callback gets the error; without a listener, the event would end the process.
    for (const stream of [stdout, stderr]) stream.on("error", () => undefined);
  }

  get isInteractive(): boolean {
    return this.stderr.isTTY === true && process.env.TERM !== "dumb";
  }

  /** Waits until the lines are taken, so that a slow reader holds the query back. */
  async print(lines: readonly string[]): Promise<void> {
    const failure = await this.#write(this.stdout, lines);
    if (!failure) return;
    if (failure.code === "EPIPE" || failure.code === "ECONNRESET") throw new OutputClosed();
    throw new StorageError("IO", `The command ran, but its output could not be written: ${failure.message}`);
  }

  async note(lines: readonly string[]): Promise<void> {
    await this.#write(this.stderr, lines);
  }

  /** One line that the next output replaces. It counts the seconds of a long step. Only a terminal gets it. */
  showProgress(step: string): void {
    if (!this.isInteractive) return;
    const startMs = performance.now();
    const draw = (): void => {
      const seconds = Math.round((performance.now() - startMs) / 1000);
      const line = `${step}...${seconds > 0 ? ` ${seconds} s` : ""}`;
      // A line that wraps could not be cleared.
      this.stderr.write(CLEAR_LINE + line.slice(0, (this.stderr.columns || Infinity) - 1));
    };
    clearInterval(this.#ticker);
    this.#ticker = setInterval(draw, 1000).unref();
    draw();
  }

  /** Lines that the next output replaces, as many as fit. Only a terminal gets them. */
  showPanel(lines: readonly string[]): void {
    if (!this.isInteractive) return;
    const shown = lines.slice(0, (this.stderr.rows || Infinity) - 1);
    this.#clearPanel();
    // Without wrapping, so that their number is known.
    this.stderr.write(`\x1b[?7l${shown.map((line) => `${escapeControls(line)}\n`).join("")}\x1b[?7h`);
    this.#panelLines = shown.length;
  }

  #clearPanel(): void {
    if (this.#panelLines > 0) this.stderr.write(`\x1b[${this.#panelLines}F\x1b[J`);
    this.#panelLines = 0;
  }

  #write(stream: Writable, lines: readonly string[]): Promise<NodeJS.ErrnoException | null | undefined> {
    this.#clearPanel();
    if (this.#ticker) this.stderr.write(CLEAR_LINE);
    clearInterval(this.#ticker);
    this.#ticker = undefined;
    return new Promise((resolve) => {
      const finish = (error?: Error | null): void => {
        this.signal.removeEventListener("abort", stopWaiting);
        resolve(error);
      };
      // A stalled reader must not delay Ctrl-C. The lines still go out, as they may report a commit.
      const stopWaiting = (): void => {
        finish();
      };
      stream.write(lines.map((line) => `${escapeControls(line)}\n`).join(""), finish);
      if (this.signal.aborted) stopWaiting();
      else this.signal.addEventListener("abort", stopWaiting);
    });
  }
}
