// Iceberg's REST server, for the peers that write only through a catalog.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import path from "node:path";
import { installPeers } from "../../interop/harness/install.js";
import { startRestCatalog } from "../../interop/servers/rest-catalog.js";

async function call(uri, route, body) {
  const post = {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify(body),
  };
  const reply = await fetch(`${uri}/v1/${route}`, body && post);
  assert(reply.ok, `The catalog refused ${route}: ${await reply.clone().text()}`);
  return reply.json();
}

/** Enters the table as it now stands, under a new name. */
export async function register(uri, location) {
  const version = readFileSync(path.join(location, "metadata", "version-hint.text"), "utf8").trim();
  const name = `run_${randomUUID().replaceAll("-", "")}`;
  const file = path.join(location, "metadata", `v${version}.metadata.json`);
  await call(uri, "namespaces/bench/register", { name, "metadata-location": file });
  return {
    name: `bench.${name}`,
    metadataFile: async () => (await call(uri, `namespaces/bench/tables/${name}`))["metadata-location"],
  };
}

export async function startCatalog(scratch) {
  const { uri, stop } = await startRestCatalog(path.join(scratch, "rest"), installPeers().restJars);
  await call(uri, "namespaces", { namespace: ["bench"] });
  return { uri, stop };
}
