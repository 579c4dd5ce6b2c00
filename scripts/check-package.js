// Installs lakemerge outside the checkout, as a user would, and uses its command, its module and its types.
// The tarball holds the working tree; the git URL holds the last commit.
import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import os from "node:os";
import path from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";

const root = path.resolve(fileURLToPath(import.meta.url), "../..");
const manifest = JSON.parse(readFileSync(path.join(root, "package.json"), "utf8"));

// What `npm run` adds would point the consumer back at the checkout.
const env = {
  ...Object.fromEntries(
    Object.entries(process.env).filter(([name]) => !/^npm_(package_|config_local_prefix)/.test(name)),
  ),
  PATH: process.env.PATH.split(path.delimiter)
    .filter((folder) => !folder.startsWith(root + path.sep))
    .join(path.delimiter),
};

function run(cwd, program, ...args) {
  return execFileSync(program, args, { cwd, env, encoding: "utf8", stdio: ["ignore", "pipe", "inherit"] });
}

function checkCommand(folder) {
  const lakemerge = (...args) => run(folder, "npx", "--no", "--", "lakemerge", ...args).trim();
  assert.equal(lakemerge("--version"), manifest.version);
  writeFileSync(path.join(folder, "rows.csv"), "id,name\n1,one\n2,two\n");
  lakemerge("create", "from-cli", "--format", "iceberg", "--from", "rows.csv");
  assert.equal(lakemerge("sql", "--json", "SELECT count(*) AS n FROM 'from-cli'"), '{"n":2}');
}

/** No optional peer is installed, so nothing is sent. */
function checkMissingPeers(folder) {
  const advice = { "az://container/t": "@azure/storage-blob", "gs://bucket/t": "google-auth-library" };
  const options = { cwd: folder, env: { ...env, STORAGE_EMULATOR_HOST: "" }, encoding: "utf8" };
  for (const [location, name] of Object.entries(advice)) {
    const { stderr } = spawnSync("npx", ["--no", "--", "lakemerge", "describe", location], options);
    assert.match(stderr, new RegExp(`npm install ${name}`));
  }
}

function checkLibrary(folder) {
  run(folder, process.execPath, path.join(root, "node_modules/typescript/bin/tsc"));
  assert.equal(run(folder, process.execPath, "consumer.js"), "iceberg 1 paid\ndelta 1 paid\n");
}

function checkInstall(folder, specifier) {
  mkdirSync(folder);
  cpSync(path.join(root, "scripts/consumer"), folder, { recursive: true });
  writeFileSync(path.join(folder, "package.json"), '{ "private": true, "type": "module" }');
  const nodeTypes = `@types/node@${manifest.devDependencies["@types/node"]}`;
  run(folder, "npm", "install", "--no-audit", "--no-fund", "--prefer-offline", specifier, nodeTypes);
  checkCommand(folder);
  checkLibrary(folder);
  checkMissingPeers(folder);
  console.log(`Installed from a ${path.basename(folder)}: the command, the module and the types work.`);
}

const scratch = mkdtempSync(path.join(os.tmpdir(), "lakemerge-package-"));
try {
  run(root, "npm", "pack", "--loglevel=warn", "--pack-destination", scratch);
  checkInstall(path.join(scratch, "tarball"), path.join(scratch, readdirSync(scratch)[0]));
  checkInstall(path.join(scratch, "git-url"), `git+${pathToFileURL(root)}`);
} catch (error) {
  // tsc reports on standard output.
  if (error.stdout) console.error(error.stdout);
  throw error;
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
