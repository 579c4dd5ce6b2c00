// The other engines. Their rows come in the same JavaScript forms as lakemerge's.
import { inject } from "vitest";
import type { Row } from "../../src/index.js";
import { PeerProcess } from "./peer-process.js";

let running: PeerProcess | undefined;

function request(operation: string, args: object): Promise<Row[]> {
  running ??= new PeerProcess(inject("installation"), inject("warehouse"));
  return running.request(operation, args);
}

export function spark(statement: string): Promise<Row[]> {
  return request("spark", { statement });
}

/** Spark keeps a Delta table's state between statements. This makes it read the log anew. */
export async function clearSparkLogCache(): Promise<void> {
  await request("sparkClearLogCache", {});
}

export function readWithDeltaRs(location: string, where?: string): Promise<Row[]> {
  return request("deltaRs", { location, where });
}

export function readWithPyIceberg(location: string, where?: string): Promise<Row[]> {
  return request("pyIceberg", { location, where });
}
