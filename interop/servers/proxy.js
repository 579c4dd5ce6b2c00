// An HTTP proxy on loopback, in front of one of our servers, that records what passes and can spoil it.
import { once } from "node:events";
import http from "node:http";
import { buffer } from "node:stream/consumers";
import { listen } from "./process.js";

/** An answer that resets the connection. */
export const RESET = Symbol("reset");

const passOn = (_request, forward) => forward();

/**
 * `intercept(handler)` has `handler(request, forward)` give each answer, as `{ status, headers, body }` or `RESET`.
 * An answer with `cutAfter` breaks off after that many bytes. `forward` takes changes to the request.
 */
export async function startProxy(target) {
  const agent = new http.Agent({ keepAlive: true });
  const exchanges = [];
  let handler = passOn;

  async function forward({ method, url, headers, body }) {
    const sent = { ...headers };
    delete sent["transfer-encoding"];
    const request = http.request(target, { method, path: url, headers: sent, agent }).end(body);
    const [answer] = await once(request, "response");
    return { status: answer.statusCode, headers: answer.headers, body: await buffer(answer) };
  }

  async function serve(incoming, outgoing) {
    const { method, url, headers } = incoming;
    const request = { method, url, headers, body: await buffer(incoming) };
    const exchange = { ...request, body: undefined, startedMs: Date.now(), receivedBytes: 0 };
    exchanges.push(exchange);
    const answer = await handler(request, (changes) => forward({ ...request, ...changes }));
    if (answer === RESET) return incoming.socket.resetAndDestroy();
    const body = Buffer.from(answer.body ?? "");
    const answerHeaders = { ...answer.headers, ...(method !== "HEAD" && { "content-length": body.length }) };
    delete answerHeaders["transfer-encoding"];
    Object.assign(exchange, { status: answer.status, receivedBytes: body.length });
    outgoing.writeHead(answer.status, answerHeaders);
    if (answer.cutAfter === undefined) outgoing.end(body);
    else outgoing.write(body.subarray(0, answer.cutAfter), () => incoming.socket.destroy());
  }

  const server = http.createServer((incoming, outgoing) => {
    serve(incoming, outgoing).catch((error) => {
      // A client that has gone is no fault of the handler's.
      if (!/^(ECONNRESET|EPIPE|ECONNREFUSED)$/.test(error.code)) throw error;
      incoming.socket.destroy();
    });
  });
  return {
    url: `http://127.0.0.1:${await listen(server)}`,
    exchanges,
    intercept(given = passOn) {
      handler = given;
    },
    async close() {
      server.close().closeAllConnections();
      agent.destroy();
    },
  };
}
