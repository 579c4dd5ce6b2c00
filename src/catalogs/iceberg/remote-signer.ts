// Asks a REST catalog to sign the S3 requests of one table.
import type { S3Access } from "../../storage/s3/options.js";
import { isJsonObject } from "../../util/json.js";
import type { CallOptions } from "../http/client.js";
import type { RestResponse, Transport } from "../http/transport.js";
import type { Config } from "../vended-access.js";
import type { RestApi, RestRequest } from "./rest-api.js";

/** Where servers had it before each table got a route of its own. */
const OLD_ENDPOINT = "v1/aws/s3/sign";

/** What a table's load has said. */
export interface SigningSettings {
  readonly config: Config;
  /** Its `remote-signing-config`. */
  readonly extra: unknown;
  readonly token: string | undefined;
}

function joinedHeaders(json: unknown): Record<string, string> {
  const entries = Object.entries(isJsonObject(json) ? json : {});
  return Object.fromEntries(
    entries.map(([name, values]) => [name.toLowerCase(), [values].flat().join(", ")]),
  );
}

export function asksForSigning(config: Config): boolean {
  const enabled = config["s3.remote-signing-enabled"];
  return enabled === undefined ? config["s3.signer"] === "S3V4RestSigner" : enabled.toLowerCase() === "true";
}

export function remoteSigner(
  api: RestApi,
  transport: Transport,
  route: RestRequest["route"],
  current: () => SigningSettings,
): S3Access["sign"] {
  async function ask(config: Config, call: CallOptions): Promise<RestResponse> {
    const base = config["signer.uri"] ?? config["s3.signer.uri"];
    const endpoint = config["signer.endpoint"] ?? config["s3.signer.endpoint"];
    if ((base ?? endpoint) === undefined) {
      const answer = await api.call({ ...call, route: [...route, "sign"] });
      if (answer.status !== 404 && answer.status !== 405) return answer;
    }
    return api.callNamed(base, endpoint ?? OLD_ENDPOINT, call);
  }

  return async ({ headers, ...request }) => {
    const { config, extra, token } = current();
    const { properties, headers: own } = isJsonObject(extra) ? extra : ({} as Record<string, unknown>);
    const lists = Object.fromEntries(Object.entries(headers).map(([name, value]) => [name, [value]]));
    const body = { ...request, headers: lists, properties };
    const answer = await ask(config, { body, token, headers: joinedHeaders(own) });
    const { uri, headers: signed } = answer.json;
    if (answer.status !== 200 || typeof uri !== "string")
      throw transport.failure(`sign a ${request.method} of ${request.uri}`, answer);
    // It tells how long the signature may be kept, and would be stored with the object.
    const kept = Object.entries(joinedHeaders(signed)).filter(([name]) => name !== "cache-control");
    return { uri, headers: Object.fromEntries(kept) };
  };
}
