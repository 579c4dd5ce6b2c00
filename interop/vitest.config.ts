import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";
import { NODE_FLAGS } from "../test/support/node-flags.js";

export default defineConfig({
  test: {
    root: fileURLToPath(new URL(".", import.meta.url)),
    include: ["*.test.ts"],
    globalSetup: "harness/global-setup.ts",
    // All files share one worker and its modules, and so one Spark.
    isolate: false,
    fileParallelism: false,
    maxWorkers: 1,
    execArgv: NODE_FLAGS,
    testTimeout: 300_000,
    hookTimeout: 300_000,
    // No test may find real credentials or catalogs, or ask an instance metadata service.
    env: {
      AWS_EC2_METADATA_DISABLED: "true",
      METADATA_SERVER_DETECTION: "none",
      AZURE_STORAGE_CONNECTION_STRING: "",
      AZURE_STORAGE_KEY: "dW51c2Vk",
      AZURE_STORAGE_SERVICE_ENDPOINT: "http://127.0.0.1:9/unused",
      STORAGE_EMULATOR_HOST: "127.0.0.1:9",
      AWS_ACCESS_KEY_ID: "unused",
      AWS_SECRET_ACCESS_KEY: "unused",
      AWS_CONFIG_FILE: "/nonexistent",
      AWS_SHARED_CREDENTIALS_FILE: "/nonexistent",
      LAKEMERGE_CONFIG: "",
      XDG_CONFIG_HOME: "/nonexistent",
    },
  },
});
