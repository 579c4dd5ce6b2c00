// The commit on an object store: a put on the condition that the name is free.
import { randomUUID } from "node:crypto";
import { messageOf, UnsupportedFeatureError } from "../../errors.js";
import { getOrCreate } from "../../util/collections.js";
import { cloudOf, objectName } from "../locations.js";
import { scratchIn } from "../scratch.js";
import { UnclearWriteError } from "../storage.js";
import { hasStatus } from "./failures.js";
import { deleteObject, getObject, putObject } from "./objects.js";
import type { Requests } from "./requests.js";

async function putIfAbsent(requests: Requests, location: string, bytes: Uint8Array): Promise<boolean> {
  const unclear: unknown[] = [];
  try {
    await putObject(requests, location, bytes, {
      ifAbsent: true,
      onFailure: (failure) => failure.mayHaveTakenEffect && unclear.push(failure),
    });
    return true;
  } catch (cause) {
    if (!hasStatus(cause, 412)) throw unclear.length === 0 ? cause : unclearWrite(location, cause);
  }
  // The name may be taken by an earlier try of ours. A gateway that tries again by itself hides that try.
  const stored = await getObject(requests, location).catch((cause: unknown) => {
    throw unclearWrite(location, cause);
  });
  return Buffer.compare(stored, bytes) === 0;
}

function unclearWrite(location: string, cause: unknown): UnclearWriteError {
  return new UnclearWriteError(`Cannot tell whether ${location} was written. ${messageOf(cause)}`, { cause });
}

/** A store that ignores the condition would let two writers both think that they had won. */
async function checkCondition(requests: Requests, folder: string): Promise<void> {
  const probe = scratchIn(folder, randomUUID());
  const isRefused = (): Promise<boolean> =>
    putObject(requests, probe, Buffer.from("probe"), { ifAbsent: true }).then(
      () => false,
      (error: unknown) => {
        if (hasStatus(error, 412) || hasStatus(error, 501)) return hasStatus(error, 412);
        throw error;
      },
    );
  try {
    if ((await isRefused()) || (await isRefused())) return;
  } finally {
    await deleteObject(requests, probe).catch(() => undefined);
  }
  const condition = cloudOf(folder) === "gcs" ? "ifGenerationMatch" : "If-None-Match";
  throw new UnsupportedFeatureError(
    `The store of ${folder} does not honour ${condition} on a put, so a commit could overwrite another writer's. ` +
      "Nothing was committed. An Iceberg table in a catalog needs no such condition",
  );
}

export async function createIfAbsent(
  requests: Requests,
  location: string,
  bytes: Uint8Array,
): Promise<boolean> {
  const { conditionChecks } = await requests.connectionTo(location);
  const { bucket } = objectName(location);
  const folder = location.slice(0, location.lastIndexOf("/"));
  const check = getOrCreate(conditionChecks, bucket, () => checkCondition(requests, folder));
  await check.catch((error: unknown) => {
    conditionChecks.delete(bucket);
    throw error;
  });
  return putIfAbsent(requests, location, bytes);
}
