// Checks the manual: its links, the types of its JavaScript, and that its code runs. A block that needs a server,
// hardware or no end is marked "no-run"; its types, or its commands' flags, are still checked.
import { execFile } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import path from "node:path";
import { promisify } from "node:util";
import { connect } from "lakemerge";
import { brokenLinks, codeBlocks, PAGES, ROOT } from "./pages.js";
import { makeSample } from "./sample.js";
import { PAGE, pageText } from "./spark-functions.js";

const env = {
  ...process.env,
  // A block that lacks its "no-run" must reach no bucket.
  AWS_EC2_METADATA_DISABLED: "true",
  AWS_ENDPOINT_URL: "http://127.0.0.1:1",
  AWS_ACCESS_KEY_ID: "unused",
  AWS_SECRET_ACCESS_KEY: "unused",
  METADATA_SERVER_DETECTION: "none",
  STORAGE_EMULATOR_HOST: "127.0.0.1:1",
  AZURE_STORAGE_CONNECTION_STRING: "BlobEndpoint=http://127.0.0.1:1/unused;SharedAccessSignature=sig=unused",
  LAKEMERGE_CONFIG: "",
  XDG_CONFIG_HOME: "/nonexistent",
  NODE: process.execPath,
  CLI: path.join(ROOT, "dist/cli.js"),
};
const run = (cwd, program, ...args) => promisify(execFile)(program, args, { cwd, env, timeout: 120_000 });

const RUNNING = `set -eo pipefail; npx() { "$@"; }; node() { "$NODE" "$@"; }; lakemerge() { "$NODE" "$CLI" "$@"; }`;
/** No other program is found, and --help comes after the check of the flags. */
const PARSING = `${RUNNING}; PATH=/nonexistent; command_not_found_handle() { :; }; node() { :; }; lakemerge() { "$NODE" "$CLI" "$@" --help; }`;

// Inside the package, where "lakemerge" names the package itself.
mkdirSync(path.join(ROOT, ".cache"), { recursive: true });
const scratch = mkdtempSync(path.join(ROOT, ".cache/docs-"));
const folder = path.join(scratch, "sample");

const CHECKS = {
  async js({ code, runs }) {
    if (!runs) return;
    writeFileSync(path.join(folder, "block.js"), code);
    await run(folder, process.execPath, "--import", new URL("names.js", import.meta.url).href, "block.js");
  },
  async sh({ code, runs }) {
    await run(folder, "bash", "-c", `${runs ? RUNNING : PARSING}\n${code}`);
  },
  async sql({ code }) {
    // A new one, which remembers nothing of the last block's table.
    const lake = await connect({ threads: 1 });
    process.chdir(folder);
    try {
      const tables = { orders: await lake.openTable("lake/orders") };
      for (const statement of code.split(/;\n/).filter((text) => text.trim()))
        await lake.execute(statement, { tables });
    } finally {
      process.chdir(ROOT);
      await lake.close();
    }
  },
  async json({ code }) {
    writeFileSync(path.join(folder, "config.json"), code);
    await (await connect({ config: path.join(folder, "config.json") })).close();
  },
  // The package's own tests run these, and a block marked "py" needs another program.
  python() {},
  py() {},
  text() {},
};

function checkTypes(blocks) {
  const files = blocks.map(({ place, code }) => {
    const file = `${place.replace(/\W/g, "-")}.mts`;
    writeFileSync(path.join(scratch, file), code);
    return file;
  });
  const compilerOptions = {
    strict: true,
    noEmit: true,
    module: "NodeNext",
    target: "ES2022",
    types: ["node"],
    skipLibCheck: true,
  };
  files.push(path.join(ROOT, "scripts/docs/names.d.ts"));
  writeFileSync(path.join(scratch, "tsconfig.json"), JSON.stringify({ compilerOptions, files }));
  return run(scratch, process.execPath, path.join(ROOT, "node_modules/typescript/bin/tsc"));
}

const faults = PAGES.flatMap((page) =>
  brokenLinks(page).map((link) => `${page}: the link ${link} is broken`),
);
if (readFileSync(PAGE, "utf8") !== pageText()) faults.push("Run node scripts/docs/spark-functions.js");
const noteFault = (place) => (error) =>
  faults.push(`${place}: ${error.stderr || error.stdout || error.message}`);
const blocks = PAGES.flatMap(codeBlocks);
try {
  await checkTypes(blocks.filter(({ language }) => language === "js")).catch(noteFault("types"));
  const restoreSample = await makeSample(folder);
  for (const block of blocks) {
    restoreSample(block.code);
    const check = CHECKS[block.language];
    if (!check) faults.push(`${block.place}: a block must be one of ${Object.keys(CHECKS).join(", ")}`);
    else await check(block)?.catch(noteFault(block.place));
  }
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
const code = blocks.filter(({ language }) => !["text", "python", "py"].includes(language));
const summary = `${PAGES.length} pages: ${code.length} blocks of code were checked, and ${code.filter(({ runs }) => runs).length} of them run.`;
console.log(faults.length > 0 ? faults.join("\n") : summary);
process.exitCode = Number(faults.length > 0);
