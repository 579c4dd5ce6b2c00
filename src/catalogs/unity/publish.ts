// Copies ratified commits into the log's folder, where a catalog-managed table's older versions are read.
import { damagedFile } from "../../errors.js";
import { commitLocation, commitInfoOf, type LogTail, readEntry } from "../../formats/delta/log-files.js";
import { readTableFile, type Storage } from "../../storage/storage.js";

/** Each commit has an id of its own. The bytes may differ, since Spark publishes line by line. */
export async function txnIdAt(storage: Storage, location: string, version: number): Promise<unknown> {
  return commitInfoOf(await readEntry(storage, location, version)).txnId;
}

/** In order, and whoever wrote them. `known` are the bytes of some, by their staged location. */
export async function publishTail(
  storage: Storage,
  root: string,
  { staged }: LogTail,
  known: ReadonlyMap<string, Uint8Array> = new Map(),
): Promise<void> {
  for (const [version, location] of staged) {
    const published = commitLocation(root, version);
    if (
      await storage.createIfAbsent(published, known.get(location) ?? (await readTableFile(storage, location)))
    )
      continue;
    // The catalog would forget the true commit once it is told that this one is published.
    if ((await txnIdAt(storage, published, version)) !== (await txnIdAt(storage, location, version)))
      throw damagedFile(published, `it is not the commit that the catalog has ratified, ${location}`);
  }
}
