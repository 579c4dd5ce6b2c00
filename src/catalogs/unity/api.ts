// The routes of Unity Catalog: those of its Delta API, and the older ones for what that lacks.
import { StorageError } from "../../errors.js";
import { isJsonObject } from "../../util/json.js";
import { encodeUriStrictly } from "../../util/uris.js";
import type { TableName } from "../catalog.js";
import type { AuthContext } from "../http/auth.js";
import { type CallOptions, HttpClient } from "../http/client.js";
import type { RestResponse, Transport } from "../http/transport.js";
import { badCatalog } from "../refusals.js";

type Json = RestResponse["json"];

export interface UnityRequest extends CallOptions {
  readonly query?: Readonly<Record<string, string>>;
}

const ROOT = "/api/2.1/unity-catalog";
const PROTOCOL = "1.0";

export function objectIn(json: unknown): Json {
  return isJsonObject(json) ? json : {};
}

export function objectsIn(json: unknown): Json[] {
  return Array.isArray(json) ? json.filter(isJsonObject) : [];
}

export class UnityApi {
  readonly transport: Transport;
  /** Its name here. */
  readonly name: string;
  /** Its name on the server. */
  readonly catalogName: string;
  readonly #http: HttpClient;
  readonly #root: string;
  #hasDeltaApi: Promise<boolean> | undefined;

  constructor(context: AuthContext) {
    const { catalog, options, transport } = context;
    const host = options.uri.replace(/\/+$/, "").replace(new RegExp(`${ROOT}$`), "");
    // Those of Databricks.
    const { tokenUri = `${host}/oidc/v1/token`, scope = "all-apis" } = options;
    this.#http = new HttpClient({ ...context, options: { ...options, tokenUri, scope } });
    this.#root = host + ROOT;
    this.transport = transport;
    this.name = catalog;
    this.catalogName = options.catalogName ?? catalog;
  }

  call(route: readonly string[], { query, ...call }: UnityRequest = {}): Promise<RestResponse> {
    const pairs = Object.entries(query ?? {}).map(([name, value]) => `${name}=${encodeUriStrictly(value)}`);
    const url = new URL(`${this.#root}/${route.map(encodeUriStrictly).join("/")}`);
    return this.#http.send(Object.assign(url, { search: pairs.join("&") }), call);
  }

  /** The answer's body, if it is a success. */
  async expect(action: string, route: readonly string[], request?: UnityRequest): Promise<Json> {
    const answer = await this.call(route, request);
    if (answer.status >= 300) throw this.transport.failure(action, answer);
    return answer.json;
  }

  /** In the Delta API. */
  schemaRoute({ namespace }: TableName, ...rest: string[]): string[] {
    return ["delta", "v1", "catalogs", this.catalogName, "schemas", ...namespace, ...rest];
  }

  tableRoute(table: TableName, ...rest: string[]): string[] {
    return this.schemaRoute(table, "tables", table.name, ...rest);
  }

  /** A server without it has no catalog-managed tables for us. A failure is not kept. */
  hasDeltaApi(): Promise<boolean> {
    return (this.#hasDeltaApi ??= this.#shakeHands().catch((error: unknown) => {
      this.#hasDeltaApi = undefined;
      throw error;
    }));
  }

  /** The items of every page. Undefined if what should hold them is missing. */
  async list(kind: "schemas" | "tables", given: UnityRequest["query"]): Promise<Json[] | undefined> {
    const items: Json[] = [];
    let query: UnityRequest["query"] = { catalog_name: this.catalogName, ...given };
    for (const tokens = new Set<string>(); ;) {
      const answer = await this.call([kind], { query });
      if (answer.status === 404) return undefined;
      if (answer.status !== 200) throw this.transport.failure(`list ${kind}`, answer);
      const { [kind]: page, next_page_token: token } = answer.json;
      items.push(...objectsIn(page));
      if (typeof token !== "string" || token === "") return items;
      if (tokens.has(token))
        throw this.transport.failure(`list ${kind}`, { ...answer, reason: "its pages repeat" });
      tokens.add(token);
      query = { ...query, page_token: token };
    }
  }

  async #shakeHands(): Promise<boolean> {
    const query = { catalog: this.catalogName, "protocol-versions": PROTOCOL };
    const answer = await this.call(["delta", "v1", "config"], { query });
    if (answer.status === 200 && answer.json["protocol-version"] === PROTOCOL) return true;
    if (![200, 400, 404].includes(answer.status))
      throw this.transport.failure("give its configuration", answer);
    const own = await this.call(["catalogs", this.catalogName]);
    if (own.status === 200 && own.json.name) return false;
    if (own.status === 404 && own.json.error_code)
      throw badCatalog(
        this.name,
        `finds no catalog "${this.catalogName}" on its server. Give the server's name for it as catalogName`,
      );
    if (own.status !== 200 && own.status !== 404) throw this.transport.failure("describe itself", own);
    throw new StorageError(
      "REQUEST_REFUSED",
      `The uri of the catalog "${this.name}" does not lead to a Unity Catalog`,
    );
  }
}
