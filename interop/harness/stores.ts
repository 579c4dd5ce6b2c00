// The object stores that tests run on, and how each engine reaches them.
import { statSync } from "node:fs";
import { ListObjectsV2Command, PutObjectCommand } from "@aws-sdk/client-s3";
import { inject } from "vitest";
import type { ConnectOptions } from "../../src/index.js";
import { objectName } from "../../src/storage/locations.js";
import { listFiles } from "../../test/support/lake.js";
import { ACCOUNT, ACCOUNT_KEY, azureContainer } from "../servers/azurite.js";
import { BUCKET, REGION, ROOT_KEYS, s3Client } from "../servers/minio.js";
import { s3Properties } from "../servers/rest-catalog.js";

export const servers = inject("servers");
export const minio = s3Client(servers.s3);
export const azurite = azureContainer(`${servers.azure}/${ACCOUNT}`);

export const S3 = { endpoint: servers.s3, region: REGION, credentials: ROOT_KEYS };
export const GCS_TOKEN = "gcs-token-of-the-tests";

export interface Store {
  readonly name: string;
  /** The URI of its bucket. */
  readonly root: string;
  readonly server: string;
  /** For the server, or a proxy in front of it. */
  options(origin?: string): ConnectOptions;
  readonly deltaRs: Record<string, string>;
  readonly pyIceberg: Record<string, string>;
  /** Not through lakemerge. */
  put(key: string, body: string | Uint8Array): Promise<unknown>;
  /** Likewise. At most a thousand. */
  list(prefix: string): Promise<{ key: string; size: number }[]>;
}

export const MINIO: Store = {
  name: "MinIO",
  root: `s3://${BUCKET}`,
  server: servers.s3,
  options: (endpoint = servers.s3) => ({ s3: { ...S3, endpoint } }),
  deltaRs: {
    AWS_ENDPOINT_URL: servers.s3,
    AWS_ACCESS_KEY_ID: ROOT_KEYS.accessKeyId,
    AWS_SECRET_ACCESS_KEY: ROOT_KEYS.secretAccessKey,
    AWS_REGION: REGION,
    AWS_ALLOW_HTTP: "true",
  },
  pyIceberg: { ...s3Properties(servers.s3), "s3.region": REGION },
  put: (Key, Body) => minio.send(new PutObjectCommand({ Bucket: BUCKET, Key, Body })),
  async list(Prefix) {
    const { Contents = [] } = await minio.send(new ListObjectsV2Command({ Bucket: BUCKET, Prefix }));
    return Contents.map(({ Key, Size }) => ({ key: String(Key), size: Number(Size) }));
  },
};

export const CONNECTION_STRING = `DefaultEndpointsProtocol=http;AccountName=${ACCOUNT};AccountKey=${ACCOUNT_KEY};BlobEndpoint=${servers.azure}/${ACCOUNT}`;

export const AZURITE: Store = {
  name: "Azurite",
  root: `abfss://${BUCKET}@${ACCOUNT}.dfs.core.windows.net`,
  server: servers.azure,
  options: (origin = servers.azure) => ({
    azure: { account: ACCOUNT, accountKey: ACCOUNT_KEY, endpoint: `${origin}/${ACCOUNT}` },
  }),
  deltaRs: {
    account_name: ACCOUNT,
    account_key: ACCOUNT_KEY,
    endpoint: `${servers.azure}/${ACCOUNT}`,
    allow_http: "true",
  },
  pyIceberg: { "adls.connection-string": CONNECTION_STRING },
  put: (key, body) => azurite.getBlockBlobClient(key).uploadData(Buffer.from(body)),
  async list(prefix) {
    const found = [];
    for await (const { name, properties } of azurite.listBlobsFlat({ prefix }))
      found.push({ key: name, size: Number(properties.contentLength) });
    return found;
  },
};

const gcsObjects = `storage/v1/b/${BUCKET}/o`;

export const FAKE_GCS: Store = {
  name: "fake-gcs-server",
  root: `gs://${BUCKET}`,
  server: servers.gcs,
  options: (endpoint = servers.gcs) => ({ gcs: { endpoint, token: GCS_TOKEN } }),
  deltaRs: {
    service_account_key: JSON.stringify({
      gcs_base_url: servers.gcs,
      disable_oauth: true,
      client_email: "",
      private_key: "",
      private_key_id: "",
    }),
    allow_http: "true",
  },
  pyIceberg: {
    "gcs.service.host": servers.gcs,
    "gcs.oauth2.token": GCS_TOKEN,
    "gcs.oauth2.token-expires-at": String(Date.now() + 86_400_000),
  },
  put: (key, body) =>
    fetch(`${servers.gcs}/upload/${gcsObjects}?uploadType=media&name=${encodeURIComponent(key)}`, {
      method: "POST",
      body,
    }),
  async list(prefix) {
    const answer = await fetch(`${servers.gcs}/${gcsObjects}?prefix=${encodeURIComponent(prefix)}`);
    const { items = [] } = await answer.json();
    return items.map(({ name, size }) => ({ key: name, size: Number(size ?? 0) }));
  },
};

export const STORES = [MINIO, AZURITE, FAKE_GCS];

export function storeOf(location: string) {
  return STORES.find(({ root }) => location.startsWith(root));
}

export async function putObject(location: string, body: string | Uint8Array) {
  await storeOf(location)!.put(objectName(location).key, body);
  return location;
}

/** On the disk too. */
export async function objectsIn(folder: string) {
  const store = storeOf(folder);
  if (store) return store.list(`${objectName(folder).key}/`);
  return (await listFiles(folder)).map((key) => ({ key, size: statSync(`${folder}/${key}`).size }));
}
