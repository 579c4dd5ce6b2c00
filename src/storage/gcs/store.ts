// Google Cloud Storage, through its JSON API.
import { createHash, randomUUID } from "node:crypto";
import type { IncomingMessage } from "node:http";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { invalidOption } from "../../errors.js";
import { isJsonObject, jsonObjectOf } from "../../util/json.js";
import { shownUri } from "../../util/secrets.js";
import { rangeHeader } from "../byte-ranges.js";
import { type HttpRequest, sendRequest } from "../http/request.js";
import type { ObjectName } from "../locations.js";
import type { Complaint, Content, ObjectStat, OpenStore } from "../object-store/store.js";
import { findService } from "./tokens.js";

type Query = Readonly<Record<string, string | undefined>>;

class Refusal extends Error {
  constructor(
    message: string,
    readonly complaint: Complaint,
  ) {
    super(message);
  }
}

async function refusalOf(answer: IncomingMessage): Promise<Refusal> {
  const body = await text(answer);
  const { error } = jsonObjectOf(body);
  const { message, errors } = isJsonObject(error) ? error : ({} as Record<string, unknown>);
  const [first] = Array.isArray(errors) ? errors.filter(isJsonObject) : [];
  // A download's refusal is plain text.
  const words =
    typeof message === "string" ? message : /^[^<{]{1,300}$/.test(body) ? body : (answer.statusMessage ?? "");
  const kind = /bucket does not exist/i.test(words)
    ? "noBucket"
    : /MD5 hash .* match/i.test(words)
      ? "transient"
      : undefined;
  return new Refusal(words, {
    status: answer.statusCode,
    name: typeof first?.reason === "string" ? first.reason : "",
    kind,
  });
}

function statOf({ size, updated }: Record<string, unknown>): ObjectStat {
  const modifiedMs = Date.parse(String(updated));
  return { sizeBytes: Number(size ?? 0), modifiedMs: Number.isNaN(modifiedMs) ? Infinity : modifiedMs };
}

const objectsOf = (bucket: string): string => `/storage/v1/b/${encodeURIComponent(bucket)}/o`;
const pathOf = ({ bucket, key }: ObjectName): string => `${objectsOf(bucket)}/${encodeURIComponent(key)}`;

export const openStore: OpenStore = async ({ gcs: options = {} }, { gcs: access = {} }, agents) => {
  const service = await findService(options, access);
  const [userProject, { kmsKeyName }] = [access.userProject ?? options.userProject, options];
  let lastToken: string | undefined;

  async function call(
    path: string,
    query: Query,
    request: Partial<HttpRequest> = {},
  ): Promise<IncomingMessage> {
    const url = new URL(service.url + path);
    url.search = Object.entries({ ...query, userProject })
      .flatMap(([name, value]) => (value === undefined ? [] : [`${name}=${encodeURIComponent(value)}`]))
      .join("&");
    const token = (lastToken = await service.token());
    const headers = { ...request.headers, ...(token !== "" && { authorization: `Bearer ${token}` }) };
    const answer = await sendRequest(agents, { method: "GET", ...request, url, headers });
    if ((answer.statusCode ?? 0) >= 300) throw await refusalOf(answer);
    return answer;
  }

  async function jsonOf(answer: Promise<IncomingMessage>): Promise<Record<string, unknown>> {
    return jsonObjectOf(await text(await answer));
  }

  /** One request, which is atomic at any size. */
  async function upload(
    name: ObjectName,
    content: Content,
    signal?: AbortSignal,
    ifGenerationMatch?: string,
  ): Promise<void> {
    const boundary = randomUUID();
    const about = JSON.stringify({ name: name.key, md5Hash: content.md5.toString("base64") });
    const part = (type: string): string => `--${boundary}\r\ncontent-type: ${type}\r\n\r\n`;
    const head = Buffer.from(
      `${part("application/json; charset=UTF-8")}${about}\r\n${part("application/octet-stream")}`,
    );
    const tail = Buffer.from(`\r\n--${boundary}--\r\n`);
    async function* body(): AsyncGenerator<Uint8Array> {
      yield head;
      yield* content.pieces();
      yield tail;
    }
    const headers = {
      "content-type": `multipart/related; boundary=${boundary}`,
      "content-length": String(head.length + content.length + tail.length),
    };
    const query = { uploadType: "multipart", name: name.key, ifGenerationMatch, kmsKeyName };
    const made = await jsonOf(
      call(`/upload${objectsOf(name.bucket)}`, query, { method: "POST", headers, body: body(), signal }),
    );
    if (made.name !== name.key) throw new Error("the answer does not name the new object");
  }

  return {
    settings: { gcs: { endpoint: service.endpoint, userProject, kmsKeyName } },
    large: upload,
    bucketUri(bucket) {
      if (/^[\w.-]+$/.test(bucket)) return `gs://${bucket}`;
      throw invalidOption(
        `${shownUri(`gs://${bucket}`)} must have the form gs://bucket/path, without keys or a port`,
      );
    },
    head: async (name) => (name.key === "" ? undefined : statOf(await jsonOf(call(pathOf(name), {})))),
    async get(name, range, signal) {
      // Otherwise the service unpacks an object that is stored as gzip, and ignores the range.
      const headers = { "accept-encoding": "gzip", ...(range && { range: rangeHeader(range) }) };
      const body = await call(`/download${pathOf(name)}`, { alt: "media" }, { headers, signal });
      const length = body.headers["content-length"];
      return {
        body,
        length: length === undefined ? undefined : Number(length),
        isPartial: body.statusCode === 206,
      };
    },
    async list({ start, isShallow, afterKey, pageToken }) {
      const query = {
        prefix: start.key,
        delimiter: isShallow ? "/" : undefined,
        startOffset: afterKey,
        pageToken,
      };
      const fields = "kind,nextPageToken,prefixes,items(name,size,updated)";
      const { kind, items, prefixes, nextPageToken } = await jsonOf(
        call(objectsOf(start.bucket), { ...query, fields }),
      );
      if (kind !== "storage#objects") return undefined;
      return {
        files: (Array.isArray(items) ? items.filter(isJsonObject) : []).map((item) => ({
          key: String(item.name),
          ...statOf(item),
        })),
        folders: Array.isArray(prefixes) ? prefixes.map(String) : [],
        nextPageToken: typeof nextPageToken === "string" && nextPageToken !== "" ? nextPageToken : undefined,
      };
    },
    put(name, bytes, ifAbsent) {
      const content = {
        length: bytes.length,
        md5: createHash("md5").update(bytes).digest(),
        pieces: () => Readable.from([bytes]),
      };
      return upload(name, content, undefined, ifAbsent ? "0" : undefined);
    },
    async delete(name) {
      await text(await call(pathOf(name), {}, { method: "DELETE" }));
    },
    complaintOf: (error) => (error instanceof Refusal ? error.complaint : { status: undefined, name: "" }),
    secrets: () => Promise.resolve([lastToken]),
  };
};
