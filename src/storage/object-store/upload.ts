// Sends a local file up, in parts if it is large.
import { createHash } from "node:crypto";
import pLimit from "p-limit";
import { invariant, present } from "../../errors.js";
import { mapConcurrently } from "../../util/collections.js";
import { splitRange } from "../byte-ranges.js";
import { LocalStorage } from "../local.js";
import type { ObjectName } from "../locations.js";
import { headObject, putObject } from "./objects.js";
import type { Call, Requests } from "./requests.js";
import type { PartUploader } from "./store.js";

const PART_BYTES = 8 * 2 ** 20;
const STREAMED_BYTES = 2 ** 20;
const MAX_PARTS = 10_000;
/** Each is in memory while it is sent. */
const CONCURRENT_PARTS = 8;

interface Upload {
  readonly localPath: string;
  readonly location: string;
  readonly sizeBytes: number;
  readonly signal: AbortSignal | undefined;
}

function inParts<T>(call: (uploader: PartUploader, name: ObjectName) => Promise<T>): Call<T> {
  return ({ large }, name) => {
    invariant(typeof large === "object", "a store keeps its way of uploading");
    return call(large, name);
  };
}

export class Uploads {
  readonly #disk = new LocalStorage();
  readonly #limitParts = pLimit(CONCURRENT_PARTS);

  constructor(private readonly requests: Requests) {}

  async send(localPath: string, location: string, signal: AbortSignal | undefined): Promise<void> {
    const { sizeBytes } = present(await this.#disk.stat(localPath), "a file to upload");
    if (sizeBytes <= PART_BYTES)
      return this.#limitParts(async () =>
        putObject(this.requests, location, await this.#disk.read(localPath), { signal }),
      );
    const upload = { localPath, location, sizeBytes, signal };
    const { store } = await this.requests.connectionTo(location);
    return typeof store.large === "object" ? this.#sendInParts(upload) : this.#stream(upload);
  }

  async #stream({ localPath, location, sizeBytes: length, signal }: Upload): Promise<void> {
    const disk = this.#disk;
    async function* pieces(): AsyncGenerator<Uint8Array> {
      for (const range of splitRange({ offset: 0, length }, STREAMED_BYTES))
        yield await disk.read(localPath, range);
    }
    const hash = createHash("md5");
    for await (const piece of pieces()) hash.update(piece);
    const content = { length, md5: hash.digest(), pieces };
    const put: Call<void> = ({ large }, name) => {
      invariant(typeof large === "function", "a store keeps its way of uploading");
      return large(name, content, signal);
    };
    await this.requests.send("write", location, put, { signal });
  }

  async #sendInParts({ localPath, location, sizeBytes, signal }: Upload): Promise<void> {
    const { requests } = this;
    const id = await requests.send(
      "write",
      location,
      inParts((parts, name) => parts.start(name)),
    );
    const partBytes = Math.max(PART_BYTES, Math.ceil(sizeBytes / MAX_PARTS));
    try {
      const sent = await mapConcurrently(splitRange({ offset: 0, length: sizeBytes }, partBytes), (range) =>
        this.#limitParts(async () => {
          const bytes = await this.#disk.read(localPath, range);
          const put = inParts((parts, name) => parts.put(name, id, range.offset / partBytes + 1, bytes));
          return requests.send("write", location, put, { signal });
        }),
      );
      await requests
        .send(
          "write",
          location,
          inParts((parts, name) => parts.finish(name, id, sent)),
        )
        .catch(async (error: unknown) => {
          // After a lost answer, the second try finds the upload gone and the object there.
          if ((await headObject(requests, location))?.sizeBytes !== sizeBytes) throw error;
        });
    } catch (error) {
      await requests
        .send(
          "delete",
          location,
          inParts((parts, name) => parts.abort(name, id)),
        )
        .catch(() => undefined);
      throw error;
    }
  }
}
