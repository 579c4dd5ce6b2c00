// Holds the public types and the command line's help to their records in interface/. `--update` writes those anew.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { Extractor, ExtractorConfig } from "@microsoft/api-extractor";

const inRoot = (name) => fileURLToPath(new URL(`../${name}`, import.meta.url));
const updates = process.argv.includes("--update");
const ADVICE = "If the change is meant, and breaks no program, run: npm run test:interface -- --update";

function checkTypes() {
  const config = ExtractorConfig.loadFileAndPrepare(inRoot("api-extractor.json"));
  const { succeeded } = Extractor.invoke(config, { localBuild: updates, printApiReportDiff: !updates });
  assert.ok(succeeded, `The public types differ from their record. ${ADVICE}`);
  const report = readFileSync(inRoot("interface/lakemerge.api.md"), "utf8");
  const bare = report.match(/\(undocumented\)\nexport .*|\(undocumented\)\n {4}\w+(<.*>)?\(.*/g) ?? [];
  assert.deepEqual(bare, [], "Each export and method needs a doc comment.");
}

function checkHelp() {
  const help = (...command) =>
    execFileSync(process.execPath, [inRoot("dist/cli.js"), ...command, "--help"], { encoding: "utf8" });
  const overview = help();
  const names = overview.split("\nExamples:")[0].match(/(?<=^ {2})\w+/gm);
  const pages = names.map((name) => help(name));
  for (const [index, name] of names.entries())
    assert.ok(pages[index].includes(`Examples:\n  lakemerge ${name} `), `${name} --help needs an example.`);
  const [text, record] = [[overview, ...pages].join(`\n${"=".repeat(80)}\n\n`), inRoot("interface/help.txt")];
  if (updates) writeFileSync(record, text);
  assert.equal(text, readFileSync(record, "utf8"), `The help differs from its record. ${ADVICE}`);
}

checkTypes();
checkHelp();
console.log("The public types and the help are as interface/ records them.");
