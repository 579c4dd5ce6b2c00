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
const { dependencies, peerDependencies } = JSON.parse(
  readFileSync(path.join(dist, "../package.json"), "utf8"),
);
/**
 * What is not installed with the package is inlined, such as the tenth of AWS's client that is used. So is DuckDB's
 * API, which is installed for its types: its nearly 200 modules would be a quarter of a cold start.
 */
const EXTERNAL = Object.keys({ ...dependencies, ...peerDependencies }).filter(
  (name) => name !== "@duckdb/node-api",
);

const isDependency = (id) => EXTERNAL.some((name) => id === name || id.startsWith(`${name}/`));

function noticeOf(chunks) {
  const folders = chunks.flatMap(({ moduleIds }) =>
    moduleIds.flatMap((id) => /^.*node_modules[\\/](@[^\\/]+[\\/])?[^\\/]+/.exec(id)?.[0] ?? []),
  );
  const namesByLicence = new Map();
  for (const folder of [...new Set(folders)].sort()) {
    const { name, license } = JSON.parse(readFileSync(path.join(folder, "package.json"), "utf8"));
    const file = readdirSync(folder).find((own) => /^license/i.test(own));
    const text = file ? readFileSync(path.join(folder, file), "utf8") : `${license}\n`;
    namesByLicence.set(text, [...(namesByLicence.get(text) ?? []), name]);
  }
  return Array.from(
    namesByLicence,
    ([text, names]) => `The files here include ${names.join(", ")}, under this licence:\n\n${text}`,
  ).join("\n");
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
  // Of ES modules, only what is used is kept.
  resolve: { mainFields: ["module", "main"], conditionNames: ["node", "import", "module", "default"] },
});
// Errors take their `name` from their class.
const { output } = await bundle.generate({
  dir: dist,
  format: "esm",
  keepNames: true,
  codeSplitting: { groups: [{ name: chunkOf, debugName: "shared" }], includeDependenciesRecursively: false },
});
const files = new Map(output.map(({ fileName, code }) => [fileName, code]));
files.set("NOTICE", noticeOf(output));
for (const name of readdirSync(dist))
  if (name !== "modules" && !files.has(name)) rmSync(path.join(dist, name), { recursive: true });
for (const [name, code] of files) {
  const file = path.join(dist, name);
  // Another suite may be running these files.
  if (!existsSync(file) || readFileSync(file, "utf8") !== code)
    writeFileSync(file, code, { mode: name === "cli.js" ? 0o755 : 0o644 });
}
