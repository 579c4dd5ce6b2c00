// Who we are to a REST catalog: a bearer token, OAuth2 client credentials, or an AWS signature.
import { StorageError } from "../../errors.js";
import type { S3Options } from "../../storage/s3/options.js";
import type { PlainRequest, Signer } from "../../storage/s3/signer.js";
import type { Ambient } from "../../util/ambient.js";
import type { CatalogOptions } from "../catalog.js";
import { badCatalog } from "../refusals.js";
import type { Transport } from "./transport.js";

export interface Authenticator {
  headersFor(request: PlainRequest): Promise<Record<string, string>>;
  /** Told the headers that the catalog has refused. Returns whether others might do. */
  renew(refused: PlainRequest["headers"]): boolean;
}

export interface AuthContext {
  readonly catalog: string;
  readonly options: CatalogOptions & { readonly uri: string };
  readonly s3: S3Options;
  readonly transport: Transport;
  readonly ambient: Ambient;
}

/** A token is replaced when this share of its life is over. */
const USED_LIFE = 0.8;
/** Iceberg's own, and then the one of Polaris, which calls that invalid. */
const USUAL_SCOPES = ["catalog", "PRINCIPAL_ROLE:ALL"];

export function withBearer({ headers }: PlainRequest, token: string | undefined): Record<string, string> {
  return token === undefined ? { ...headers } : { ...headers, authorization: `Bearer ${token}` };
}

export function httpUrl(catalog: string, what: string, text: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url && /^https?:$/.test(url.protocol) && url.username + url.password === "") return url;
  throw badCatalog(catalog, `needs a ${what} such as https://host/path, without a user or password`);
}

function clientCredentials({ catalog, options, transport, ambient }: AuthContext): Authenticator {
  const { uri, tokenUri, clientId, clientSecret = "" } = options;
  let scopes = options.scope === undefined ? USUAL_SCOPES : [options.scope];
  const url = httpUrl(catalog, "tokenUri", tokenUri ?? `${uri.replace(/\/+$/, "")}/v1/oauth/tokens`);
  let token: { readonly value: string; readonly staleAtMs: number } | undefined;
  let fetching: Promise<string> | undefined;

  async function fetchToken(): Promise<string> {
    const [scope = "", ...others] = scopes;
    const form = {
      grant_type: "client_credentials",
      ...(clientId !== undefined && { client_id: clientId }),
      client_secret: clientSecret,
      ...(scope !== "" && { scope }),
    };
    // The catalog's own headers are not for another server.
    const own = url.origin === new URL(uri).origin ? options.headers : {};
    const headers = { ...own, "content-type": "application/x-www-form-urlencoded" };
    const request = { method: "POST", url, headers, body: String(new URLSearchParams(form)) };
    const askedMs = ambient.nowMs();
    const { status, json, reason } = await transport.send(() => Promise.resolve(request), {
      repeatable: true,
    });
    const { access_token: value, expires_in: seconds } = json;
    if (json.error === "invalid_scope" && others.length > 0) {
      scopes = others;
      return fetchToken();
    }
    if (status !== 200 || typeof value !== "string") {
      throw new StorageError(
        "ACCESS_DENIED",
        `${url.origin} gave no token for the catalog "${catalog}": ${reason}`,
      );
    }
    transport.hide(value);
    token = { value, staleAtMs: askedMs + (Number(seconds) || Infinity) * 1000 * USED_LIFE };
    return value;
  }

  return {
    async headersFor(request) {
      if (token && ambient.nowMs() < token.staleAtMs) return withBearer(request, token.value);
      fetching ??= fetchToken().finally(() => (fetching = undefined));
      return withBearer(request, await fetching);
    },
    renew({ authorization }) {
      if (authorization === `Bearer ${token?.value ?? ""}`) token = undefined;
      return true;
    },
  };
}

function signatures({ options, s3 }: AuthContext, service: string): Authenticator {
  const inHost = /\.([a-z]{2}(?:-[a-z]+)+-\d)\.(?:vpce\.)?amazonaws\.com/.exec(options.uri)?.[1];
  const region = options.signingRegion ?? inHost ?? s3.region;
  let signer: Promise<Signer> | undefined;
  return {
    async headersFor(request) {
      signer ??= import("../../storage/s3/signer.js").then(({ awsSigner }) =>
        awsSigner(service, { ...s3, region }),
      );
      return (await signer)(request);
    },
    renew() {
      signer = undefined;
      return true;
    },
  };
}

export function authenticator(context: AuthContext): Authenticator {
  const { catalog, options, transport } = context;
  const { token, clientId, clientSecret, signingName } = options;
  for (const secret of [
    token,
    clientSecret,
    ...Object.values(options.headers ?? {}).filter(({ length }) => length > 8),
  ])
    transport.hide(secret);
  if ([token, clientSecret, signingName].filter((given) => given !== undefined).length > 1)
    throw badCatalog(catalog, "takes only one of token, clientSecret and signingName");
  if (clientId !== undefined && clientSecret === undefined)
    throw badCatalog(catalog, "has a clientId, but no clientSecret");
  if (signingName !== undefined) return signatures(context, signingName);
  if (clientSecret !== undefined) return clientCredentials(context);
  return { headersFor: (request) => Promise.resolve(withBearer(request, token?.trim())), renew: () => false };
}
