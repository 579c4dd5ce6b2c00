// CREATE OR REPLACE: one commit that removes every file, and gives the table another shape.
import { invalidSchema, UnsupportedFeatureError } from "../../errors.js";
import type { TableDefinition } from "../../table/definition.js";
import type { Action } from "./actions.js";
import { clusteringDomain, clusteringPaths } from "./clustering.js";
import { definedShape } from "./create.js";
import { addOf, type FileBase, removalOf } from "./file-actions.js";
import type { LogState } from "./log-state.js";
import { uuidsFrom } from "./revise.js";
import { mappingMode } from "./settings.js";
import type { TableShape } from "./table-shape.js";
import { writeLayout } from "./write-rules.js";

/** As in Spark, the other properties start anew. These belong to table features or to a catalog, which stay. */
const LASTING =
  /^(delta\.(columnMapping\.|rowTracking\.|inCommitTimestamp|checkpointPolicy|checkpoint\.|enable(?!ChangeDataFeed))|io\.unitycatalog\.|ucTableId)/i;

export interface Replacement {
  /** Without files. */
  readonly state: LogState;
  readonly shape: TableShape;
  /** What the commit holds for the old table. */
  readonly actions: (nowMs: number) => Action[];
}

export function replacementOf(base: FileBase, definition: TableDefinition, seed: string): Replacement {
  const { state, shape: old } = base;
  writeLayout(old, { operation: "OVERWRITE", changesRows: true, mode: undefined });
  const properties = new Map([...old.properties].filter(([key]) => LASTING.test(key)));
  const ambient = { uuid: uuidsFrom(seed), nowMs: () => 0 };
  const { shape, clustering } = definedShape(ambient, state.root, definition, [], {
    shape: old,
    properties,
    version: state.version,
  });
  if (old.mapping !== "none" && mappingMode(shape.properties) !== old.mapping)
    throw new UnsupportedFeatureError(
      `Changing delta.columnMapping.mode from ${old.mapping} is not supported`,
    );
  if (shape.partitioning.length > 0 && shape.protocol.writerFeatures?.includes("clustering"))
    throw invalidSchema("A Delta table that is or was clustered cannot be partitioned");
  const domains =
    clustering.length + clusteringPaths(state, old.schema).length > 0 ? [clusteringDomain(clustering)] : [];
  return {
    shape,
    state: {
      ...state,
      files: new Map(),
      domains: new Map([...state.domains, ...domains.map((own) => [own.domain, own] as const)]),
    },
    actions: (nowMs) => [
      ...domains.map((domainMetadata) => ({ domainMetadata })),
      ...Array.from(base.liveFiles().values(), (file) => ({ remove: removalOf(addOf(file), nowMs) })),
    ],
  };
}
