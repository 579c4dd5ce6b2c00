// We do not cluster rows, but the engines that do need statistics for the clustering columns.
import { decoding } from "../../errors.js";
import { allPaths, type Field, type Schema } from "../../table/schema.js";
import type { DomainMetadata } from "./actions.js";
import { logFolder } from "./log-files.js";
import type { LogState } from "./log-state.js";

const DOMAIN = "delta.clustering";

function physicalPath(path: readonly Field[]): string[] {
  return path.map((field) => field.physicalName);
}

export function clusteringPaths({ root, domains }: LogState, schema: Schema): Field[][] {
  const configuration = domains.get(DOMAIN)?.configuration;
  if (configuration === undefined) return [];
  const named = decoding(logFolder(root), () => {
    const { clusteringColumns } = JSON.parse(configuration) as { clusteringColumns: (string | string[])[] };
    // The protocol shows plain names, and Spark writes paths.
    return clusteringColumns.map((column) => [column].flat().join("\0"));
  });
  return allPaths(schema).filter((path) => named.includes(physicalPath(path).join("\0")));
}

export function clusteringDomain(paths: readonly (readonly Field[])[]): DomainMetadata {
  const configuration = JSON.stringify({ clusteringColumns: paths.map(physicalPath) });
  return { domain: DOMAIN, configuration, removed: false };
}
