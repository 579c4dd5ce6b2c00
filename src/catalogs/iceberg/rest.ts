import { CommitUnknownError, decoding, present, UnsupportedFeatureError } from "../../errors.js";
import { VERSION_PROPERTY } from "../../formats/iceberg/metadata/format-version.js";
import {
  type MetadataJson,
  parseMetadata,
  type TableMetadata,
} from "../../formats/iceberg/metadata/metadata.js";
import type { MetadataFile } from "../../formats/iceberg/metadata/metadata-file.js";
import { creationUpdates, requirementsOf, updatesOf } from "../../formats/iceberg/metadata/rest-updates.js";
import { waitToRetry } from "../../storage/network.js";
import type { S3Options } from "../../storage/s3/options.js";
import type { Ambient } from "../../util/ambient.js";
import { digestOf } from "../../util/digest.js";
import { isJsonObject, printJson } from "../../util/json.js";
import type { Namespace, TableName } from "../catalog.js";
import { catchUnclearWrite } from "../http/client.js";
import { asUnknown, namespaceNotFound } from "../refusals.js";
import { printName, qualifiedName } from "../table-names.js";
import type { Config } from "../vended-access.js";
import type {
  CatalogClient,
  LoadedTable,
  CommitRequest,
  CommitReply,
  CreateReply,
  Staged,
} from "./client.js";
import { asksForSigning, remoteSigner, type SigningSettings } from "./remote-signer.js";
import { configOf, RestApi } from "./rest-api.js";
import type { AuthContext } from "../http/auth.js";
import { type RestResponse, Transport } from "../http/transport.js";

/** The server makes a new table's metadata, so this alone tells our table from another writer's. */
const CREATE_ID = "lakemerge.create-id";
const MAX_CREATE_SENDS = 6;
const ASK_FOR_CREDENTIALS = { "x-iceberg-access-delegation": "vended-credentials,remote-signing" };

/** Athena reads no later version, and a table cannot go back. */
const AWS_FORMAT_VERSION = 2;

interface KnownTable extends SigningSettings {
  readonly etag: string | undefined;
  readonly loaded: LoadedTable;
}

function routeTo({ namespace, name }: TableName): (string | Namespace)[] {
  return ["namespaces", namespace, "tables", name];
}

/** Without an id, the table is only staged. */
function creationBody(
  { name }: TableName,
  first: MetadataJson,
  location: string | undefined,
  id?: string,
): object {
  const { currentSchema: schema, defaultSpec, properties, formatVersion } = parseMetadata(first);
  return {
    name,
    location,
    schema,
    "partition-spec": defaultSpec,
    "stage-create": id === undefined,
    properties: {
      ...Object.fromEntries(properties),
      [VERSION_PROPERTY]: String(formatVersion),
      [CREATE_ID]: id,
    },
  };
}

/** As Glue does. */
function asksForLocation({ status, reason }: RestResponse): boolean {
  return status === 400 && /location/i.test(reason);
}

export class RestClient implements CatalogClient {
  readonly formatVersion: number | undefined;
  readonly #transport: Transport;
  readonly #api: RestApi;
  readonly #known = new Map<string, KnownTable>();
  /** The tables that the catalog gives only when it is not asked for credentials, as Polaris does without STS. */
  readonly #unvended = new Set<string>();

  constructor(
    private readonly ambient: Ambient,
    private readonly catalog: string,
    options: AuthContext["options"],
    s3: S3Options,
  ) {
    const isAws = options.signingName === "glue" || options.signingName === "s3tables";
    this.formatVersion = isAws ? AWS_FORMAT_VERSION : undefined;
    this.#transport = new Transport(`The catalog "${catalog}"`);
    this.#api = new RestApi({ catalog, options, s3, ambient, transport: this.#transport });
  }

  async load(table: TableName, renews = false): Promise<LoadedTable | undefined> {
    const name = qualifiedName(this.catalog, table);
    const known = renews ? undefined : this.#known.get(name);
    const answer = await this.#fetchTable(table, name, known?.etag ? { "if-none-match": known.etag } : {});
    if (answer.status === 404) return undefined;
    if (answer.status === 304 && known) return known.loaded;
    if (answer.status !== 200) throw this.#transport.failure(`load ${name}`, answer);
    const fresh = await this.#decodeTable(table, answer);
    this.#known.set(name, fresh);
    return fresh.loaded;
  }

  propose(table: TableName, base: MetadataFile, next: TableMetadata): Promise<CommitRequest> {
    const name = qualifiedName(this.catalog, table);
    const body = {
      identifier: table,
      requirements: requirementsOf(base.metadata, next),
      updates: updatesOf(base.metadata, next),
    };
    const send = async (): Promise<CommitReply> => {
      const call = { route: routeTo(table), body, isOnce: true, token: this.#known.get(name)?.token };
      const answer = await this.#api.call(call).catch(catchUnclearWrite);
      if ("unclear" in answer) return { status: "unclear", reason: answer.unclear };
      const { status, reason, json } = answer;
      // Not every 200 is a catalog's: a portal or a proxy may answer in its place.
      if (status < 300) return json.metadata ? { status: "applied" } : { status: "unclear", reason };
      const error = status === 409 ? undefined : this.#transport.failure(`commit to ${name}`, answer);
      return { status: "refused", reason, error };
    };
    return Promise.resolve({ send });
  }

  async create(table: TableName, first: MetadataJson, location: string | undefined): Promise<CreateReply> {
    const name = qualifiedName(this.catalog, table);
    const id = this.ambient.uuid();
    const body = creationBody(table, first, location, id);
    const call = { route: routeTo(table).slice(0, -1), body, isOnce: true };
    const folder = (await this.#ensureNamespace(table.namespace)).location?.replace(/\/+$/, "");
    let unclear: string | undefined;
    try {
      for (let sends = 1; sends <= MAX_CREATE_SENDS; sends++) {
        const answer = await this.#api.call(call).catch(catchUnclearWrite);
        if ("unclear" in answer) unclear = answer.unclear;
        else if (answer.status < 300) return true;
        else if (location === undefined && folder && unclear === undefined && asksForLocation(answer))
          return { location: `${folder}/${table.name}` };
        else if (answer.status !== 409) throw this.#transport.failure(`create ${name}`, answer);
        const existing = await (await this.load(table, true))?.read();
        if (existing) return existing.properties.get(CREATE_ID) === id;
        // A view may have the name.
        if (!("unclear" in answer)) throw this.#transport.failure(`create ${name}`, answer);
        await waitToRetry(sends);
      }
    } catch (error) {
      if (unclear === undefined) throw error;
    }
    throw new CommitUnknownError(`${name} may or may not have been created. ${unclear ?? ""}`);
  }

  async stage(
    table: TableName,
    first: MetadataJson,
    location: string | undefined,
  ): Promise<Staged | false | undefined> {
    const name = qualifiedName(this.catalog, table);
    await this.#ensureNamespace(table.namespace);
    const call = { route: routeTo(table).slice(0, -1), body: creationBody(table, first, location) };
    const vending = await this.#api.call({ ...call, headers: ASK_FOR_CREDENTIALS });
    const answer = vending.status === 400 ? await this.#api.call(call) : vending;
    if (answer.status === 409) return false;
    // AWS's catalogs stage nothing.
    if ([400, 406].includes(answer.status)) return undefined;
    if (answer.status !== 200) throw this.#transport.failure(`create ${name}`, answer);
    const known = await this.#decodeTable(table, { ...answer, etag: undefined });
    this.#known.set(name, known);
    const metadata = await known.loaded.read();
    const publish = (json: MetadataJson): Promise<boolean> =>
      this.#publish(table, metadata, parseMetadata(json));
    return { metadata, storageConfig: known.loaded.storageConfig, publish };
  }

  async drop(table: TableName, purges: boolean): Promise<void> {
    const call = {
      route: routeTo(table),
      query: { purgeRequested: String(purges) },
      method: "DELETE",
      isOnce: true,
    } as const;
    const answer = await this.#api.call(call).catch(asUnknown);
    const name = qualifiedName(this.catalog, table);
    if (answer.status >= 300 && answer.status !== 404) throw this.#transport.failure(`drop ${name}`, answer);
    this.#known.delete(name);
  }

  async rename(source: TableName, destination: TableName): Promise<boolean> {
    const answer = await this.#api
      .call({ route: ["tables", "rename"], body: { source, destination }, isOnce: true })
      .catch(asUnknown);
    if (answer.status < 300 || answer.status === 409) return answer.status < 300;
    throw this.#transport.failure(`rename ${qualifiedName(this.catalog, source)}`, answer);
  }

  async dropNamespace(namespace: Namespace): Promise<void> {
    const answer = await this.#api.call({ route: ["namespaces", namespace], method: "DELETE" });
    if (answer.status >= 300 && answer.status !== 404)
      throw this.#transport.failure(`drop the namespace ${printName(namespace)}`, answer);
  }

  async createNamespace(namespace: Namespace): Promise<void> {
    if (namespace.length > 1) await this.#ensureNamespace(namespace.slice(0, -1));
    const answer = await this.#api.call({ route: ["namespaces"], body: { namespace, properties: {} } });
    if (answer.status >= 300 && answer.status !== 409)
      throw this.#transport.failure(`create the namespace ${printName(namespace)}`, answer);
  }

  async namespaces(parent: Namespace): Promise<Namespace[]> {
    const query = parent.length > 0 ? { parent } : undefined;
    const items = await this.#api.list("list namespaces", "namespaces", { route: ["namespaces"], query });
    if (!items) throw namespaceNotFound(this.catalog, parent);
    // A server that knows only one level may ignore the parent.
    return items
      .flatMap((item) => (Array.isArray(item) ? [item.map(String)] : []))
      .filter(
        (found) => found.length > parent.length && parent.every((part, index) => found[index] === part),
      );
  }

  async tables(namespace: Namespace): Promise<string[]> {
    const route = ["namespaces", namespace, "tables"];
    const items = await this.#api.list(`list the tables of ${printName(namespace)}`, "identifiers", {
      route,
    });
    if (!items) throw namespaceNotFound(this.catalog, namespace);
    return items.flatMap((item) => (isJsonObject(item) && typeof item.name === "string" ? [item.name] : []));
  }

  close(): Promise<void> {
    this.#transport.close();
    return Promise.resolve();
  }

  /** Only one request can meet its requirement, so it may be sent again. */
  async #publish(table: TableName, staged: TableMetadata, next: TableMetadata): Promise<boolean> {
    const name = qualifiedName(this.catalog, table);
    const body = {
      identifier: table,
      requirements: [{ type: "assert-create" }],
      updates: creationUpdates(staged, next),
    };
    const call = { route: routeTo(table), body, isOnce: true, token: this.#known.get(name)?.token };
    let unclear: string | undefined;
    try {
      for (let sends = 1; sends <= MAX_CREATE_SENDS; sends++) {
        const answer = await this.#api.call(call).catch(catchUnclearWrite);
        if (!("unclear" in answer) && answer.status < 300 && answer.json.metadata) return true;
        const refusal = "unclear" in answer || answer.status < 300 ? undefined : answer;
        const wasClear = unclear === undefined && refusal;
        // Until the table has been looked at, even a refusal may answer a gateway's second try.
        unclear ??= "unclear" in answer ? answer.unclear : answer.reason;
        const existing = await (await this.load(table, true))?.read();
        if (existing)
          return (
            [...next.snapshots.keys()].some((id) => existing.snapshots.has(id)) ||
            existing.json["table-uuid"] === next.json["table-uuid"]
          );
        if (wasClear) {
          unclear = undefined;
          throw this.#transport.failure(`create ${name}`, wasClear);
        }
        await waitToRetry(sends);
      }
    } catch (error) {
      if (unclear === undefined) throw error;
    }
    throw new CommitUnknownError(`${name} may or may not have been created. ${unclear ?? ""}`);
  }

  /** Returns its properties. It asks first, since one who may create tables need not be allowed to create namespaces. */
  async #ensureNamespace(namespace: Namespace): Promise<Config> {
    const { status, json } = await this.#api.call({ route: ["namespaces", namespace] });
    if (status === 404) await this.createNamespace(namespace);
    return configOf(json.properties);
  }

  async #fetchTable(table: TableName, name: string, headers: Record<string, string>): Promise<RestResponse> {
    const route = routeTo(table);
    if (this.#unvended.has(name)) return this.#api.call({ route, headers });
    const vending = await this.#api.call({ route, headers: { ...ASK_FOR_CREDENTIALS, ...headers } });
    // Where the catalog has vended before, our own credentials must not take the place of its.
    if (vending.status !== 400 || this.#known.has(name)) return vending;
    const plain = await this.#api.call({ route, headers });
    if (plain.status === 200) this.#unvended.add(name);
    return plain;
  }

  async #decodeTable(table: TableName, { json, etag }: RestResponse): Promise<KnownTable> {
    const name = qualifiedName(this.catalog, table);
    const own = configOf(json.config);
    const config = { ...(await this.#api.config()), ...own };
    if (config["scan-planning-mode"]?.toLowerCase() === "server")
      throw new UnsupportedFeatureError(
        `Planning by the server is not supported, and the catalog demands it for ${name}`,
      );
    const vended = json["storage-credentials"];
    const credentials = (Array.isArray(vended) ? vended.filter(isJsonObject) : []).map((credential) => ({
      prefix: String(credential.prefix),
      config: configOf(credential.config),
    }));
    this.#transport.hide(own.token);
    const path = typeof json["metadata-location"] === "string" ? json["metadata-location"] : undefined;
    const { metadata } = json;
    const facts = path !== undefined &&
      isJsonObject(metadata) && [path, metadata["table-uuid"], metadata["last-updated-ms"]];
    const read = (): Promise<TableMetadata> =>
      Promise.resolve().then(() =>
        decoding(`The catalog's metadata of ${name}`, () => parseMetadata(metadata)),
      );
    const sign = asksForSigning(config)
      ? remoteSigner(this.#api, this.#transport, routeTo(table), () => present(this.#known.get(name)))
      : undefined;
    const loaded = {
      path,
      digest: digestOf(printJson(facts || metadata)),
      storageConfig: { config, credentials, sign },
      read,
    };
    return { etag, token: own.token, config, extra: json["remote-signing-config"], loaded };
  }
}
