import { readdirSync, readFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";
import { CORPUS_PREFIX, HAS_CORPUS, NO_CORPUS } from "./test/support/corpus-folder.js";
import { leftOutReporter } from "./test/support/left-out.js";
import { NODE_FLAGS } from "./test/support/node-flags.js";
import { IS_EXHAUSTIVE } from "./test/support/turns.js";

const isFullRun = IS_EXHAUSTIVE || process.env.LAKEMERGE_FULL === "1";
/** Where a run that is only a part of the tests leaves its coverage, for `vitest --merge-reports` to judge. */
const partFolder = process.env.LAKEMERGE_COVERAGE_PARTS;

/** Only the full run has these, so that `npm test` stays quick. */
const SLOW_SUITES = [
  "cluster",
  "commit-faults",
  "corpus",
  "feature-races",
  "foreign-values",
  "fuzz",
  "iceberg-clean-up",
  "index-oracle",
  "input-dialects",
  "input-files",
  "input-folders",
  "input-spellings",
  "key-index",
  "maintenance",
  "matrix",
  "odd-paths",
  "processes",
  "pruning",
  "released",
  "remote-reads",
  "round-trip",
  "source-use",
  "splice-oracle",
  "stream-crash",
  "stream-fields",
  "stream-rejections",
  "stream-spellings",
  "tombstones",
];

/** What `--mode corpus` runs. */
function corpusSuites(): { include: string[]; testNamePattern: string } {
  if (!HAS_CORPUS) throw new Error(NO_CORPUS);
  const files = readdirSync("test", { recursive: true }).map((name) => `test/${name}`);
  return {
    include: files.filter(
      (file) => file.endsWith(".test.ts") && readFileSync(file).includes("describeWithCorpus"),
    ),
    testNamePattern: CORPUS_PREFIX,
  };
}

export default defineConfig(({ mode }) => ({
  test: {
    ...(mode === "corpus" ? corpusSuites() : { include: ["test/**/*.test.ts"] }),
    reporters: ["default", leftOutReporter(isFullRun), ...(partFolder ? ["blob"] : [])],
    outputFile: partFolder && `${partFolder}/${mode}.json`,
    exclude: isFullRun || mode === "corpus" ? [] : SLOW_SUITES.map((name) => `test/**/${name}.test.ts`),
    globalSetup: "test/support/temp-root.ts",
    setupFiles: "test/support/file-lake.ts",
    // Loading the source anew for each file would take a fifth of the run.
    isolate: false,
    unstubEnvs: true,
    restoreMocks: true,
    maxWorkers: availableParallelism(),
    execArgv: NODE_FLAGS,
    // Tests run real queries and processes, often on a busy machine.
    testTimeout: 180_000,
    hookTimeout: 180_000,
    // No test may find real credentials, or ask an instance metadata service for them.
    env: {
      AWS_EC2_METADATA_DISABLED: "true",
      METADATA_SERVER_DETECTION: "none",
      AWS_ACCESS_KEY_ID: "test",
      AWS_SECRET_ACCESS_KEY: "test",
      // Nor the catalogs of whoever runs it.
      LAKEMERGE_CONFIG: "",
      XDG_CONFIG_HOME: "/nonexistent",
    },
    // With --coverage: a mistake here can cost a table, so every branch must be taken by some test.
    coverage: {
      include: [
        "src/commit/*.ts",
        "src/write/{write,execution,candidate,change-set,conflicts,snapshot-diff}.ts",
        "src/maintenance/{file-group-rewrite,vacuum,sweep}.ts",
        "src/formats/delta/{commit,folder-keeper,expiry,log-expiry,sidecar-expiry,remnants}.ts",
        "src/formats/iceberg/**/{snapshot-draft,draft-*,metadata-updates,expiry,remnants}.ts",
        "src/catalogs/iceberg/settle.ts",
        "src/catalogs/unity/ratify.ts",
        "src/storage/{claim-version,owned-files}.ts",
        "src/table/expiry.ts",
      ],
      ...(partFolder
        ? { enabled: true, reporter: [] }
        : { reporter: [["text", { skipFull: true }], "json"], thresholds: { 100: true } }),
    },
  },
}));
