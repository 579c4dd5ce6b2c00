// The routes of a REST catalog, as its configuration places them.
import { StorageError } from "../../errors.js";
import { textEntries } from "../../formats/iceberg/metadata/metadata.js";
import { isJsonObject } from "../../util/json.js";
import { encodeUriStrictly } from "../../util/uris.js";
import type { Namespace } from "../catalog.js";
import { type AuthContext, httpUrl } from "../http/auth.js";
import { type CallOptions, HttpClient } from "../http/client.js";
import type { RestResponse, Transport } from "../http/transport.js";
import type { Config } from "../vended-access.js";

export interface RestRequest extends CallOptions {
  /** Below the prefix. A namespace is one segment. */
  readonly route: readonly (string | Namespace)[];
  readonly query?: Readonly<Record<string, string | Namespace>>;
}

const PAGE_SIZE = 1000;

export function configOf(json: unknown): Config {
  return Object.fromEntries(textEntries(isJsonObject(json) ? json : {}));
}

export class RestApi {
  readonly #context: AuthContext;
  readonly #transport: Transport;
  readonly #http: HttpClient;
  #config: Promise<Config> | undefined;

  constructor(context: AuthContext) {
    this.#context = context;
    this.#transport = context.transport;
    this.#http = new HttpClient(context);
  }

  /** The server's defaults and overrides. A failure is not kept. */
  config(): Promise<Config> {
    return (this.#config ??= this.#fetchConfig().catch((error: unknown) => {
      this.#config = undefined;
      throw error;
    }));
  }

  async call(call: RestRequest): Promise<RestResponse> {
    const {
      uri = this.#context.options.uri,
      prefix,
      "namespace-separator": separator = "%1F",
    } = await this.config();
    const encoded = (value: string | Namespace): string =>
      [value].flat().map(encodeUriStrictly).join(separator);
    // The server gives its prefix ready for use.
    const path = [...(prefix ? [prefix] : []), ...call.route.map(encoded)].join("/");
    const query = Object.entries(call.query ?? {}).map(([name, value]) => `${name}=${encoded(value)}`);
    return this.#send(uri, path, query, call);
  }

  /** To an address that the catalog has named. A path is below `base`, or else below the catalog's own URI. */
  async callNamed(base: string | undefined, endpoint: string, call: CallOptions): Promise<RestResponse> {
    const { catalog, options } = this.#context;
    const root = (base ?? (await this.config()).uri ?? options.uri).replace(/\/+$/, "");
    const url = httpUrl(
      catalog,
      "signer",
      /^https?:/i.test(endpoint) ? endpoint : `${root}/${endpoint.replace(/^\/+/, "")}`,
    );
    if (url.protocol === "http:" && /^https:/i.test(options.uri))
      throw new StorageError(
        "REQUEST_REFUSED",
        `The catalog "${catalog}" names a signer without TLS, which gets no credentials`,
      );
    return this.#http.send(url, call);
  }

  /** The items of every page. Undefined if the server finds nothing to list. */
  async list(action: string, field: string, call: RestRequest): Promise<unknown[] | undefined> {
    const items: unknown[] = [];
    // AWS refuses the empty token that asks others for a first page.
    let paging: RestRequest["query"] = this.#context.options.signingName
      ? {}
      : { pageToken: "", pageSize: String(PAGE_SIZE) };
    for (const tokens = new Set<string>(); ;) {
      const answer = await this.call({ ...call, query: { ...call.query, ...paging } });
      if (answer.status === 404) return undefined;
      if (answer.status !== 200) throw this.#transport.failure(action, answer);
      const { [field]: page, "next-page-token": pageToken } = answer.json;
      if (Array.isArray(page)) items.push(...(page as unknown[]));
      if (typeof pageToken !== "string" || pageToken === "") return items;
      if (tokens.has(pageToken))
        throw this.#transport.failure(action, { ...answer, reason: "its pages repeat" });
      tokens.add(pageToken);
      paging = { ...paging, pageToken };
    }
  }

  async #fetchConfig(): Promise<Config> {
    const { catalog, options } = this.#context;
    const query =
      options.warehouse === undefined ? [] : [`warehouse=${encodeUriStrictly(options.warehouse)}`];
    const answer = await this.#send(options.uri, "config", query, {});
    const { defaults, overrides } = answer.json;
    if (answer.status !== 200) {
      const advice = answer.status === 404 ? '. For Unity Catalog, give the type "unity"' : "";
      throw this.#transport.failure("give its configuration at v1/config", {
        ...answer,
        reason: answer.reason + advice,
      });
    }
    if (!defaults && !overrides)
      throw new StorageError(
        "REQUEST_REFUSED",
        `The uri of the catalog "${catalog}" does not lead to an Iceberg REST catalog`,
      );
    const config = { ...configOf(defaults), uri: options.uri, ...configOf(overrides) };
    // Credentials never move from https to http.
    const keepsTls = httpUrl(catalog, "uri", config.uri).protocol === "https:" || /^http:/i.test(options.uri);
    return keepsTls ? config : { ...config, uri: options.uri };
  }

  #send(uri: string, path: string, query: readonly string[], call: CallOptions): Promise<RestResponse> {
    const search = query.length > 0 ? `?${query.join("&")}` : "";
    return this.#http.send(new URL(`${uri.replace(/\/+$/, "")}/v1/${path}${search}`), call);
  }
}
