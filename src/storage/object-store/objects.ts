// The plain requests on one object.
import { onDisk, withFile } from "../local.js";
import type { ByteRange } from "../storage.js";
import { hasStatus } from "./failures.js";
import type { Call, Requests, SendOptions } from "./requests.js";
import type { Download, ObjectStat } from "./store.js";

const CHUNKS_PER_WRITE = 64;

function ifStatus<T>(status: number, value: T): (error: unknown) => T {
  return (error) => {
    if (hasStatus(error, status)) return value;
    throw error;
  };
}

export function headObject(requests: Requests, location: string): Promise<ObjectStat | undefined> {
  return requests
    .send("look at", location, (store, name) => store.head(name))
    .catch(ifStatus(404, undefined));
}

/** Hands the body over in batches of chunks. */
async function receive(
  { body, length }: Download,
  most: number,
  take: (bytes: Buffer) => unknown,
): Promise<void> {
  let [received, waiting] = [0, [] as Uint8Array[]];
  for await (const chunk of body) {
    received += chunk.length;
    if (waiting.push(chunk) < most) continue;
    await take(Buffer.concat(waiting));
    waiting = [];
  }
  await take(Buffer.concat(waiting));
  if (received !== (length ?? received)) throw new Error("the answer broke off");
}

export async function getObject(
  requests: Requests,
  location: string,
  range?: ByteRange,
): Promise<Uint8Array> {
  if (range && range.length <= 0) return new Uint8Array();
  const get: Call<Uint8Array> = async (store, name) => {
    const answer = await store.get(name, range);
    let bytes: Uint8Array = new Uint8Array();
    await receive(answer, Infinity, (all) => (bytes = all));
    return range && !answer.isPartial ? bytes.subarray(range.offset, range.offset + range.length) : bytes;
  };
  return requests.send("read", location, get).catch(ifStatus(416, new Uint8Array()));
}

/** In one request, so that all its bytes are of one version. */
export function downloadObject(
  requests: Requests,
  location: string,
  localPath: string,
  signal: AbortSignal | undefined,
): Promise<void> {
  const save = (flags: string, bytes: Uint8Array): Promise<void> =>
    onDisk("keep a copy of", location, () => withFile(localPath, flags, (file) => file.writeFile(bytes)));
  const download: Call<void> = async (store, name) => {
    await save("w", new Uint8Array());
    await receive(await store.get(name, undefined, signal), CHUNKS_PER_WRITE, (bytes) => save("a", bytes));
  };
  return requests.send("read", location, download, { signal });
}

export function putObject(
  requests: Requests,
  location: string,
  bytes: Uint8Array,
  { ifAbsent = false, ...sending }: SendOptions & { readonly ifAbsent?: boolean } = {},
): Promise<void> {
  return requests.send("write", location, (store, name) => store.put(name, bytes, ifAbsent), sending);
}

export function deleteObject(requests: Requests, location: string): Promise<void> {
  return requests
    .send("delete", location, (store, name) => store.delete(name))
    .catch(ifStatus(404, undefined));
}
