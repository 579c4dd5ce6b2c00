// Iceberg's REST server, for the peers that write only through a catalog.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import path from "node:path";
import { installPeers } from "../../interop/harness/install.js";
import { startRestCatalog } from "../../interop/servers/rest-catalog.js";

export async function startCatalog(scratch) {
  const { uri, stop } = await startRestCatalog(path.join(scratch, "rest"), installPeers().restJars);
  const call = async (route, body) => {
    const post = {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify(body),
    };
    const reply = await fetch(`${uri}/v1/${route}`, body && post);
    assert(reply.ok, `The catalog refused ${route}: ${await reply.clone().text()}`);
    return reply.json();
  };
  await call("namespaces", { namespace: ["bench"] });
  let registered = 0;
  return {
    uri,
    stop,
    /** Enters the table as it now stands, under a new name. */
    async register(location) {
      const version = readFileSync(path.join(location, "metadata", "version-hint.text"), "utf8").trim();
      const name = `run${++registered}`;
      const file = path.join(location, "metadata", `v${version}.metadata.json`);
      await call("namespaces/bench/register", { name, "metadata-location": file });
      return {
        name: `bench.${name}`,
        metadataFile: async () => (await call(`namespaces/bench/tables/${name}`))["metadata-location"],
      };
    },
  };
}
