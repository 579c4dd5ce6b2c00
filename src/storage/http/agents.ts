// The connections of all HTTP that we send: kept alive, timed out, and through the proxy that the environment names.
import { setMaxListeners } from "node:events";
import http from "node:http";
import https from "node:https";
import { Agent, type AgentConnectOpts } from "agent-base";
import { getOrCreate } from "../../util/collections.js";
import { proxyFor } from "./proxies.js";

const CONNECT_TIMEOUT_MS = 5000;
const SILENCE_TIMEOUT_MS = 30_000;
/** Shorter than that of servers, so that a request seldom meets a connection that is being closed. */
const IDLE_TIMEOUT_MS = 4000;

function timeout(what: string, ms: number, syscall?: string): Error {
  const error = new Error(`timeout: ${what} within ${ms / 1000} s`);
  return Object.assign(error, { name: "TimeoutError", syscall });
}

function watch(request: http.ClientRequest): void {
  const connecting = setTimeout(() => {
    // Without a socket, `destroy` would tell nobody.
    request.emit("error", timeout("no connection", CONNECT_TIMEOUT_MS, "connect"));
    request.on("error", () => undefined).destroy();
  }, CONNECT_TIMEOUT_MS);
  const stop = (): void => {
    clearTimeout(connecting);
  };
  let answer: http.IncomingMessage | undefined;
  request.once("error", stop).once("close", stop);
  request.once("response", (response) => (answer = response));
  request.once("socket", (socket) => {
    if (socket.connecting) socket.once("connect", stop);
    else stop();
  });
  request.setTimeout(SILENCE_TIMEOUT_MS, () => {
    if (!request.socket?.connecting) (answer ?? request).destroy(timeout("no answer", SILENCE_TIMEOUT_MS));
  });
}

class RoutingAgent extends Agent {
  readonly #direct: http.Agent;
  readonly #proxied = new Map<string, Promise<http.Agent>>();
  readonly #closing = new AbortController();

  constructor(protocol: "http:" | "https:") {
    super({ keepAlive: true });
    this.protocol = protocol;
    this.#direct = new (protocol === "http:" ? http : https).Agent({
      keepAlive: true,
      timeout: IDLE_TIMEOUT_MS,
    });
    setMaxListeners(0, this.#closing.signal);
  }

  override isSecureEndpoint(): boolean {
    return this.protocol === "https:";
  }

  connect(request: http.ClientRequest, { host, port }: AgentConnectOpts): http.Agent | Promise<http.Agent> {
    watch(request);
    const proxy = proxyFor(this.protocol, host ?? "", port);
    return proxy === undefined ? this.#direct : getOrCreate(this.#proxied, proxy, () => this.#through(proxy));
  }

  override destroy(): void {
    this.#direct.destroy();
    this.#closing.abort();
  }

  async #through(proxy: string): Promise<http.Agent> {
    const { signal } = this.#closing;
    return this.isSecureEndpoint()
      ? new (await import("https-proxy-agent")).HttpsProxyAgent(proxy, { keepAlive: true, signal })
      : // It can rewrite only the first request of a connection.
        new (await import("http-proxy-agent")).HttpProxyAgent(proxy, { signal });
  }
}

export class Agents {
  readonly httpAgent: http.Agent = new RoutingAgent("http:");
  readonly httpsAgent: http.Agent = new RoutingAgent("https:");

  for({ protocol }: URL): http.Agent {
    return protocol === "http:" ? this.httpAgent : this.httpsAgent;
  }

  close(): void {
    this.httpAgent.destroy();
    this.httpsAgent.destroy();
  }
}
