// The process that the Python package starts. It ends when its input does, as it will when Python has.
import { createWriteStream } from "node:fs";
import { serve } from "./server.js";

// Python hears Ctrl-C too, and says which call it stops.
process.on("SIGINT", () => undefined);
// A scheduler sends this to all of a task's processes. The calls under way then delete their files.
process.on("SIGTERM", () => process.stdin.destroy());
// What a user's key service prints must not pass for a message.
Object.defineProperty(process, "stdout", { value: process.stderr });

const output = createWriteStream("", { fd: 1 }).on("error", () => undefined);
await serve(process.stdin, output).catch((error: unknown) => {
  if (!process.stdin.destroyed) throw error;
});
output.end(() => process.exit());
