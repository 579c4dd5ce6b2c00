#!/usr/bin/env node
// The process: its signals, its streams and its exit code.
import { dispatch } from "./dispatch.js";
import { describeFailure, Interrupted } from "./failures.js";
import { Terminal } from "./output/terminal.js";

const interruption = new AbortController();
// A repeated signal changes nothing: npx passes on the Ctrl-C that the terminal has sent already.
for (const name of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
  process.on(name, () => {
    interruption.abort(new Interrupted(name));
  });
}

const terminal = new Terminal(process.stdout, process.stderr, interruption.signal);
try {
  await dispatch(process.argv.slice(2), terminal, interruption.signal);
  // Clears a progress line that no output has replaced.
  await terminal.note([]);
} catch (error) {
  const { exitCode, lines } = describeFailure(error, interruption.signal, process.argv.slice(2));
  await terminal.note(lines);
  process.exitCode = exitCode;
}
// Clean-up is over, but output that nobody reads would keep the process alive.
if (interruption.signal.aborted) process.exit();
