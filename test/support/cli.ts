import { PassThrough, Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { vi } from "vitest";
import { dispatch } from "../../src/cli/dispatch.js";
import { describeFailure } from "../../src/cli/failures.js";
import { Terminal } from "../../src/cli/output/terminal.js";

/** Runs a command line in this process, which takes a fraction of the time that starting one does. */
export async function runInProcess(args: readonly string[], input: string | Buffer = "") {
  vi.spyOn(process, "stdin", "get").mockReturnValue(
    Readable.from([Buffer.from(input)]) as typeof process.stdin,
  );
  const [stdout, stderr, { signal }] = [new PassThrough(), new PassThrough(), new AbortController()];
  const output = Promise.all([text(stdout), text(stderr)]);
  const terminal = new Terminal(stdout, stderr, signal);
  const { exitCode, lines } = await dispatch(args, terminal, signal).then(
    () => ({ exitCode: 0, lines: [] }),
    (error: unknown) => describeFailure(error, signal, args),
  );
  await terminal.note(lines);
  for (const stream of [stdout, stderr]) stream.end();
  const [printed, noted] = await output;
  return { code: exitCode, stdout: printed, stderr: noted };
}
