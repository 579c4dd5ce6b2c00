import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    exclude: process.env.LAKEMERGE_FULL === "1" ? [] : ["test/stream-crash.test.ts"],
    // Much of a test's time goes on waiting for the disk, so no core is left over.
    maxWorkers: availableParallelism(),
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
  },
});
