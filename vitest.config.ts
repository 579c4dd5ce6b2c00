import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";

const isFullRun = process.env.LAKEMERGE_FULL === "1";

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    exclude: isFullRun ? [] : ["test/stream-crash.test.ts"],
    globalSetup: "test/support/temp-root.ts",
    // Loading the source anew for each file would take a fifth of the run.
    isolate: false,
    unstubEnvs: true,
    restoreMocks: true,
    // Tests often wait for the disk. One more worker fills those gaps, as the peers do in CI's full run.
    maxWorkers: availableParallelism() + (isFullRun ? 0 : 1),
    // Tests run real queries and processes, often on a busy machine.
    testTimeout: 180_000,
    hookTimeout: 180_000,
    // No test may find real credentials, or ask an instance metadata service for them.
    env: {
      AWS_EC2_METADATA_DISABLED: "true",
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
        "src/merge/{write,execution,candidate,change-set,conflicts,snapshot-diff}.ts",
        "src/maintenance/{compaction,vacuum,sweep}.ts",
        "src/formats/delta/{commit,log-entry-claim,expiry,log-expiry,sidecar-expiry,remnants}.ts",
        "src/formats/iceberg/{snapshot-draft,draft-*,metadata-updates,expiry,remnants,catalog/settle}.ts",
        "src/storage/{claim-version,owned-files}.ts",
        "src/table/expiry.ts",
      ],
      reporter: [["text", { skipFull: true }], "json"],
      thresholds: { 100: true },
    },
  },
});
