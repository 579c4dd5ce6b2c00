// Turns a table of ours, at version 2, into one with files that only other engines write.
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { encodeZ85 } from "../../src/formats/delta/z85.js";
import { plainDuckDb } from "../support/duckdb.js";
import { listFiles } from "../support/lake.js";

const padded = (version: number) => String(version).padStart(20, "0");
const logFile = (location: string, version: number, suffix: string) =>
  `${location}/_delta_log/${padded(version)}.${suffix}`;

async function actionsOf(location: string, ...versions: number[]) {
  const texts = await Promise.all(versions.map((version) => readFile(logFile(location, version, "json"))));
  return texts
    .join("")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
}

function writeActions(path: string, actions: readonly object[]) {
  return writeFile(path, actions.map((action) => `${JSON.stringify(action)}\n`).join(""));
}

export async function addCompactedLog(location: string) {
  const actions = (await actionsOf(location, 2)).filter((action) => !action.commitInfo);
  await writeActions(logFile(location, 1, `${padded(2)}.compacted.json`), actions);
}

export async function inlineVector(location: string) {
  const name = (await listFiles(location)).find((found) => found.endsWith(".bin"));
  // Without the file's version, the length and the checksum.
  const body = (await readFile(join(location, name))).subarray(5, -4);
  const actions = await actionsOf(location, 2);
  Object.assign(actions.find((action) => action.add).add.deletionVector, {
    storageType: "i",
    pathOrInlineDv: encodeZ85(Buffer.concat([body], Math.ceil(body.length / 4) * 4)),
    offset: undefined,
  });
  await writeActions(logFile(location, 2, "json"), actions);
}

/** Of version 1, so that the entry after it is read too. */
export async function addV2Checkpoint(location: string) {
  const duck = await plainDuckDb();
  const folder = `${location}/_delta_log/_sidecars`;
  await mkdir(folder);
  await duck(`COPY (FROM read_json('${logFile(location, 1, "json")}', hive_partitioning = false, columns = {
      add: 'STRUCT(path VARCHAR, partitionValues MAP(VARCHAR, VARCHAR), size BIGINT, modificationTime BIGINT,
        dataChange BOOLEAN, stats VARCHAR)'}) WHERE add IS NOT NULL)
    TO '${folder}/files.parquet' (COMPRESSION uncompressed)`);
  const first = await actionsOf(location, 0);
  const { protocol } = first.find((action) => action.protocol);
  for (const features of [protocol.readerFeatures, protocol.writerFeatures]) features.push("v2Checkpoint");
  const sizeInBytes = (await readFile(`${folder}/files.parquet`)).length;
  await writeActions(logFile(location, 1, "checkpoint.80a083e8-7026-4e79-81be-64bd76c43a11.json"), [
    { checkpointMetadata: { version: 1 } },
    ...first.filter((action) => !action.commitInfo),
    { sidecar: { path: "files.parquet", sizeInBytes, modificationTime: 0 } },
  ]);
}
