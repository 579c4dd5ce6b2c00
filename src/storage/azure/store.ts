// Azure's blob service, which also serves the accounts that have a hierarchical namespace.
import { createHash, randomUUID } from "node:crypto";
import { setMaxListeners } from "node:events";
import type * as Blobs from "@azure/storage-blob";
import { invalidOption, present, UnsupportedFeatureError } from "../../errors.js";
import { getOrCreate } from "../../util/collections.js";
import type { ObjectName } from "../locations.js";
import type { Complaint, ListPage, OpenStore, PartUploader } from "../object-store/store.js";
import { Accounts, CREDENTIAL_ADVICE } from "./accounts.js";

function md5(bytes: Uint8Array): Buffer {
  return createHash("md5").update(bytes).digest();
}

/** A request for such a blob would reach another, while a listing takes the name as it is. */
function checkedKey(key: string): string {
  if (!/(^|\/)\.\.?(\/|$)|\\/.test(key)) return key;
  throw invalidOption(`A path on Azure cannot hold a backslash, or . or .. as a folder: ${key}`);
}

/** A hierarchical namespace shows each folder as an empty blob, and so does Hadoop's driver. */
function isFolder(metadata: Readonly<Record<string, string>> | undefined): boolean {
  return metadata?.hdi_isfolder?.toLowerCase() === "true";
}

function complaintOf(error: unknown): Complaint {
  const {
    name,
    code,
    statusCode = 0,
    details,
  } = error as Partial<Blobs.RestError> & { details?: { errorCode?: string } };
  if (/Authentication(Required)?Error$|^CredentialUnavailableError$/.test(name ?? ""))
    return { status: undefined, name: "", kind: "denial", advice: CREDENTIAL_ADVICE };
  const own = details?.errorCode ?? code ?? "";
  const kind = own === "ContainerNotFound" ? "noBucket" : own === "Md5Mismatch" ? "transient" : undefined;
  return {
    status: own === "BlobAlreadyExists" ? 412 : statusCode < 300 ? undefined : statusCode,
    name: own,
    kind,
  };
}

type Listed = Partial<Blobs.ContainerListBlobHierarchySegmentResponse>;

function pageOf({ segment, continuationToken, containerName }: Listed): ListPage | undefined {
  if (!segment || containerName === undefined) return undefined;
  return {
    files: segment.blobItems
      .filter(({ metadata }) => !isFolder(metadata))
      .map(({ name, properties: { contentLength = 0, lastModified } }) => ({
        key: name,
        sizeBytes: contentLength,
        modifiedMs: lastModified.getTime(),
      })),
    folders: (segment.blobPrefixes ?? []).map(({ name }) => name),
    nextPageToken: continuationToken || undefined,
  };
}

export const openStore: OpenStore = async (options, access, agents) => {
  const sdk = await import("@azure/storage-blob").catch(() => {
    throw new UnsupportedFeatureError("Azure needs its client: npm install @azure/storage-blob");
  });
  const accounts = new Accounts(sdk, options.azure, access.azure);
  const services = new Map<string, Promise<Blobs.BlobServiceClient>>();

  async function serviceAt(host: string): Promise<Blobs.BlobServiceClient> {
    const { url, credential } = await accounts.open(host);
    // Retries are ours: the SDK's would hide that a conditional put was sent twice.
    const pipeline = { retryOptions: { maxTries: 1 }, agent: agents.for(url) };
    return new sdk.BlobServiceClient(url.href, credential, pipeline);
  }
  async function containerOf(bucket: string): Promise<Blobs.ContainerClient> {
    const { container, host } = accounts.containerOf(bucket);
    return (await getOrCreate(services, host, () => serviceAt(host))).getContainerClient(container);
  }
  const blobOf = async ({ bucket, key }: ObjectName): Promise<Blobs.BlockBlobClient> =>
    (await containerOf(bucket)).getBlockBlobClient(checkedKey(key));

  const large: PartUploader = {
    start: () => Promise.resolve(randomUUID()),
    async put(name, upload, number, bytes) {
      // All of one blob must be equally long.
      const id = btoa(upload + String(number).padStart(6, "0"));
      await (await blobOf(name)).stageBlock(id, bytes, bytes.length, { transactionalContentMD5: md5(bytes) });
      return id;
    },
    async finish(name, _upload, ids) {
      await (await blobOf(name)).commitBlockList(ids as string[]);
    },
    // The service drops such blocks after a week, and has no call for it.
    abort: () => Promise.resolve(),
  };

  return {
    settings: { azure: accounts.settings },
    large,
    complaintOf,
    bucketUri(bucket) {
      const { container, host } = accounts.containerOf(bucket);
      return `abfss://${container}@${host}`;
    },
    async head(name) {
      if (name.key === "") return undefined;
      const { contentLength = 0, lastModified, metadata } = await (await blobOf(name)).getProperties();
      return isFolder(metadata)
        ? undefined
        : { sizeBytes: contentLength, modifiedMs: lastModified?.getTime() ?? 0 };
    },
    async get(name, range, abortSignal) {
      // The SDK listens once for each request, and Node warns of more than ten.
      if (abortSignal) setMaxListeners(0, abortSignal);
      const answer = await (
        await blobOf(name)
      ).download(range?.offset, range?.length, { abortSignal, maxRetryRequests: 0 });
      const body = present(answer.readableStreamBody) as AsyncIterable<Uint8Array>;
      return { body, length: answer.contentLength, isPartial: answer.contentRange !== undefined };
    },
    async list({ start, isShallow, afterKey, pageToken }) {
      const container = await containerOf(start.bucket);
      const asked = {
        prefix: checkedKey(start.key) || undefined,
        includeMetadata: true,
        startFrom: afterKey,
      };
      const listing = isShallow ? container.listBlobsByHierarchy("/", asked) : container.listBlobsFlat(asked);
      try {
        return pageOf((await listing.byPage({ continuationToken: pageToken }).next()).value as Listed);
      } catch (error) {
        // So the SDK fails on a success that is no listing.
        if (error instanceof TypeError) return undefined;
        throw error;
      }
    },
    async put(name, bytes, ifAbsent) {
      const conditions = ifAbsent ? { ifNoneMatch: "*" } : {};
      await (
        await blobOf(name)
      ).upload(bytes, bytes.length, { conditions, blobHTTPHeaders: { blobContentMD5: md5(bytes) } });
    },
    async delete(name) {
      await (await blobOf(name)).delete();
    },
    secrets: () => Promise.resolve([...accounts.secrets, access.azure?.token]),
  };
};
