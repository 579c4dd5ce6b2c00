// Joins tsc's modules into a few files. Node takes half a second to find and load them one by one.
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { rolldown } from "rolldown";

const dist = fileURLToPath(new URL("../dist", import.meta.url));
const ENTRIES = {
  index: "index.js",
  cli: "cli/main.js",
  bridge: "bridge/main.js",
  worker: "cluster/spark/worker.js",
};
/** Every start would load these: the nearly 200 modules of the first are a quarter of a cold one. */
const INLINED = ["@duckdb/node-api", "p-limit", "yocto-queue", "valibot"];

const isDependency = (id) =>
  !id.startsWith(".") && !path.isAbsolute(id) && !INLINED.some((name) => id.startsWith(name));

function noticeOf(name) {
  const folder = path.join(dist, "../node_modules", name);
  const licence = readdirSync(folder).find((file) => /^license/i.test(file));
  return `The files here include ${name}, under this licence:\n\n${readFileSync(path.join(folder, licence), "utf8")}`;
}

/** The module and all that it imports statically. */
function closureOf(file, graph) {
  const found = new Set([path.join(dist, "modules", file)]);
  for (const id of found)
    for (const imported of graph.getModuleInfo(id)?.importedIds ?? []) found.add(imported);
  return found;
}

/** What `--help` shares with the library makes one file, what a worker needs before DuckDB another, and the rest a third. */
let closures;
function chunkOf(id, graph) {
  closures ??= {
    help: closureOf(ENTRIES.cli, graph),
    worker: closureOf(ENTRIES.worker, graph),
    library: closureOf("api/lake.js", graph),
  };
  if (!closures.library.has(id)) return null;
  return closures.help.has(id) ? "base" : closures.worker.has(id) ? "model" : "library";
}

const bundle = await rolldown({
  input: Object.fromEntries(
    Object.entries(ENTRIES).map(([name, file]) => [name, path.join(dist, "modules", file)]),
  ),
  platform: "node",
  preserveEntrySignatures: "allow-extension",
  external: isDependency,
});
// Errors take their `name` from their class.
const { output } = await bundle.generate({
  dir: dist,
  format: "esm",
  keepNames: true,
  codeSplitting: { groups: [{ name: chunkOf, debugName: "shared" }], includeDependenciesRecursively: false },
});
const files = new Map(output.map(({ fileName, code }) => [fileName, code]));
files.set("NOTICE", INLINED.map(noticeOf).join("\n"));
for (const name of readdirSync(dist))
  if (name !== "modules" && !files.has(name)) rmSync(path.join(dist, name), { recursive: true });
for (const [name, code] of files) {
  const file = path.join(dist, name);
  // Another suite may be running these files.
  if (!existsSync(file) || readFileSync(file, "utf8") !== code)
    writeFileSync(file, code, { mode: name === "cli.js" ? 0o755 : 0o644 });
}
