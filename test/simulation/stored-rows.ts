// The rows of many versions for the price of one query: each data file is read once, and masked here.
import { readFileSync } from "node:fs";
import type { Engine } from "../../src/engine/engine.js";
import { quotePaths } from "../../src/engine/quote.js";
import { decodeVectorFrame } from "../../src/table/vector-frame.js";
import type { Row } from "./model.js";
import type { Layout } from "./plan.js";
import type { RawVersion } from "./raw-metadata.js";

function deletedPositions({ vectors }: RawVersion, dataFile: string) {
  const vector = vectors.find((candidate) => candidate.dataFile === dataFile);
  if (!vector) return [];
  const frame = readFileSync(vector.location).subarray(vector.offset, vector.offset + vector.frameLength);
  return [...decodeVectorFrame(frame).toArray()];
}

export async function rowsOfVersions(engine: Engine, layout: Layout, versions: readonly RawVersion[]) {
  const locations = [...new Set(versions.flatMap(({ files }) => files.map((file) => file.location)))];
  const partition = layout.format === "delta" && layout.isPartitioned ? "NULL" : "p";
  const stored = await engine.withSession((session) =>
    session.rows<Row & { filename: string; position: number }>(
      `SELECT id, v, ${partition} AS p, filename, file_row_number::INTEGER AS position
       FROM read_parquet(${quotePaths(locations)}, hive_partitioning = false)`,
    ),
  );
  return versions.map((version) =>
    version.files.flatMap(({ location, partition }) => {
      const deleted = deletedPositions(version, location);
      return stored
        .filter(({ filename, position }) => filename === location && !deleted.includes(position))
        .map(({ id, v, p }) => ({ id, v, p: partition ?? p }));
    }),
  );
}
