// Requests to a catalog, with its headers and its credentials.
import { validateHeaderName, validateHeaderValue } from "node:http";
import type { PlainRequest } from "../../storage/s3/signer.js";
import { UnclearWriteError } from "../../storage/storage.js";
import { printJson } from "../../util/json.js";
import { badCatalog } from "../refusals.js";
import { type AuthContext, type Authenticator, authenticator, httpUrl, withBearer } from "./auth.js";
import type { RestResponse, Transport } from "./transport.js";

export interface CallOptions {
  readonly headers?: Readonly<Record<string, string>>;
  /** By default GET, or POST if there is a body. */
  readonly method?: "DELETE";
  readonly body?: object;
  /** Whether a second try could do harm, so that the caller must hear of an unclear one. */
  readonly isOnce?: boolean;
  /** A table's own, which goes before the catalog's. */
  readonly token?: string;
}

export function catchUnclearWrite(error: unknown): { unclear: string } {
  if (error instanceof UnclearWriteError) return { unclear: error.message };
  throw error;
}

export class HttpClient {
  readonly #transport: Transport;
  readonly #auth: Authenticator;
  readonly #headers: Readonly<Record<string, string>>;

  constructor(context: AuthContext) {
    const { catalog, options, transport } = context;
    httpUrl(catalog, "uri", options.uri);
    this.#transport = transport;
    this.#auth = authenticator(context);
    try {
      const headers = Object.entries(options.headers ?? {}).map(
        ([name, value]) => [name.toLowerCase(), value.trim()] as const,
      );
      for (const [name, value] of [...headers, ["authorization", options.token?.trim() ?? ""] as const]) {
        validateHeaderName(name);
        validateHeaderValue(name, value);
      }
      this.#headers = Object.fromEntries(headers);
    } catch {
      throw badCatalog(catalog, "has a token or a header that HTTP cannot carry");
    }
  }

  async send(url: URL, call: CallOptions): Promise<RestResponse> {
    const request: PlainRequest = {
      method: call.method ?? (call.body ? "POST" : "GET"),
      url,
      headers: {
        ...call.headers,
        ...this.#headers,
        ...(call.body && { "content-type": "application/json" }),
      },
      body: call.body && printJson(call.body),
    };
    let sent = request.headers;
    const send = (token: string | undefined): Promise<RestResponse> =>
      this.#transport.send(
        async () => {
          sent = token === undefined ? await this.#auth.headersFor(request) : withBearer(request, token);
          return { ...request, headers: sent };
        },
        { repeatable: !call.isOnce },
      );
    const answer = await send(call.token);
    // AWS answers an expired token with 403.
    const mayHaveExpired = [401, 403, 419].includes(answer.status);
    return mayHaveExpired && (this.#auth.renew(sent) || call.token !== undefined) ? send(undefined) : answer;
  }
}
