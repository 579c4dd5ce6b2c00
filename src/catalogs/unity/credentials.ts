// The credentials that Unity Catalog vends for a table's folder.
import type { TableName } from "../catalog.js";
import type { StorageConfig } from "../grants.js";
import type { RestResponse } from "../http/transport.js";
import { qualifiedName } from "../table-names.js";
import { objectIn, objectsIn, type UnityApi } from "./api.js";
import type { TableInfo } from "./table-info.js";

type Json = RestResponse["json"];

const textOf = (value: unknown): string | undefined => (typeof value === "string" ? value : undefined);
const timeOf = (value: unknown): number | undefined => Number(value) || undefined;

/** As the Delta API gives them. */
export function vendedIn(json: Json): StorageConfig {
  const credentials = objectsIn(json["storage-credentials"]).map((own) => ({
    prefix: String(own.prefix),
    config: Object.fromEntries(
      Object.entries(objectIn(own.config)).map(([name, value]) => [name, textOf(value)]),
    ),
    expiresMs: timeOf(own["expiration-time-ms"]),
  }));
  return { config: {}, credentials };
}

/** As the older API gives them. */
function olderVendedIn(json: Json, prefix: string): StorageConfig {
  const aws = objectIn(json.aws_temp_credentials);
  const config = {
    "s3.access-key-id": textOf(aws.access_key_id),
    "s3.secret-access-key": textOf(aws.secret_access_key),
    "s3.session-token": textOf(aws.session_token),
    "azure.sas-token": textOf(objectIn(json.azure_user_delegation_sas).sas_token),
    "gcs.oauth-token": textOf(objectIn(json.gcp_oauth_token).oauth_token),
  };
  return { config: {}, credentials: [{ prefix, config, expiresMs: timeOf(json.expiration_time) }] };
}

export interface TableCredentials {
  readonly vended?: StorageConfig;
  /** The catalog's words, if they are only for reading. */
  readonly writeRefusal: string | undefined;
}

export async function tableCredentials(
  api: UnityApi,
  table: TableName,
  info: TableInfo,
  onlyForWriting: boolean,
): Promise<TableCredentials> {
  const hasDeltaApi = await api.hasDeltaApi();
  const ask = (operation: string): Promise<RestResponse> =>
    hasDeltaApi
      ? api.call(api.tableRoute(table, "credentials"), { query: { operation } })
      : api.call(["temporary-table-credentials"], { body: { table_id: info.id, operation } });
  const writing = await ask("READ_WRITE");
  if (writing.status !== 200 && onlyForWriting) return { writeRefusal: writing.reason };
  const answer = writing.status === 200 ? writing : await ask("READ");
  if (answer.status !== 200)
    throw api.transport.failure(`give credentials for ${qualifiedName(api.name, table)}`, answer);
  return {
    vended: hasDeltaApi ? vendedIn(answer.json) : olderVendedIn(answer.json, info.location),
    writeRefusal: answer === writing ? undefined : writing.reason,
  };
}

/** For the folder of an external table that is yet to be made. Open-source servers have only the older route for it. */
export async function pathCredentials(api: UnityApi, url: string): Promise<StorageConfig> {
  const body = { url, operation: "PATH_CREATE_TABLE" };
  return olderVendedIn(
    await api.expect(`give credentials for ${url}`, ["temporary-path-credentials"], { body }),
    url,
  );
}
