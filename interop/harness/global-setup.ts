import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import type { TestProject } from "vitest/node";
import { type Installation, installPeers } from "./install.js";

declare module "vitest" {
  interface ProvidedContext {
    installation: Installation;
    warehouse: string;
  }
}

export default function setUp(project: TestProject): () => void {
  project.provide("installation", installPeers());
  const warehouse = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "lakemerge-interop-")));
  project.provide("warehouse", warehouse);
  return () => {
    if (process.env.LAKEMERGE_KEEP_TABLES) console.log(`The tables and peers.log are in ${warehouse}`);
    else fs.rmSync(warehouse, { recursive: true, force: true, maxRetries: 5 });
  };
}
