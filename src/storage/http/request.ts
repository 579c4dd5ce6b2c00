// Node's own `fetch` takes no proxy before Node 22.
import http from "node:http";
import https from "node:https";
import { pipeline, Readable } from "node:stream";
import type { Agents } from "./agents.js";

export interface HttpRequest {
  readonly method: string;
  readonly url: URL;
  readonly headers: Readonly<Record<string, string>>;
  /** With pieces, the headers must give the length. */
  readonly body?: string | AsyncIterable<Uint8Array>;
  readonly signal?: AbortSignal;
}

/** It follows no redirect, which could take the credentials elsewhere. The caller must read the answer to its end. */
export function sendRequest(
  agents: Agents,
  { url, body, ...options }: HttpRequest,
): Promise<http.IncomingMessage> {
  return new Promise((resolve, reject) => {
    const client = url.protocol === "http:" ? http : https;
    const request = client.request(url, { ...options, agent: agents.for(url) }, resolve).on("error", reject);
    if (typeof body !== "object") request.end(body);
    else
      pipeline(Readable.from(body), request, (error) => {
        if (error) reject(error);
      });
  });
}
