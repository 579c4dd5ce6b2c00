// HTTP to a catalog, its token server or a schema registry: retries, and errors that hold no secret.
import type { IncomingMessage } from "node:http";
import { buffer } from "node:stream/consumers";
import { promisify } from "node:util";
import { gunzip } from "node:zlib";
import { LakemergeError, StorageError } from "../../errors.js";
import { callSignal, throwIfCallAborted, withAbortTimeout } from "../../storage/call-signal.js";
import { Agents } from "../../storage/http/agents.js";
import { sendRequest } from "../../storage/http/request.js";
import { networkReason, maxAttempts, waitToRetry, wasNeverSent } from "../../storage/network.js";
import type { PlainRequest } from "../../storage/s3/signer.js";
import { UnclearWriteError } from "../../storage/storage.js";
import { isJsonObject, jsonObjectOf } from "../../util/json.js";
import { shownUri, withoutSecrets } from "../../util/secrets.js";

export interface RestResponse {
  readonly status: number;
  readonly etag: string | undefined;
  /** Empty if the body is no JSON object. */
  readonly json: Readonly<Record<string, unknown>>;
  /** The server's words on a failure, fit to be shown. */
  readonly reason: string;
}

const MAX_RETRY_AFTER_MS = 10_000;
const MAX_REASON_LENGTH = 500;

async function bodyOf(response: IncomingMessage): Promise<string> {
  const bytes = await buffer(response);
  const isPacked = response.headers["content-encoding"] === "gzip" && bytes.length > 0;
  return new TextDecoder().decode(isPacked ? await promisify(gunzip)(bytes) : bytes);
}

export class Transport {
  readonly #secrets = new Set<string | undefined>();
  readonly #agents = new Agents();
  #hasAnswered = false;

  /** `server` begins the errors, as in `The catalog "a"`. */
  constructor(private readonly server: string) {}

  /** No error will show it. */
  hide(secret: string | undefined): void {
    this.#secrets.add(secret);
  }

  failure(action: string, { status, reason }: RestResponse): StorageError {
    const code = [401, 403, 419].includes(status) ? "ACCESS_DENIED" : "REQUEST_REFUSED";
    return new StorageError(code, `${this.server} refused to ${action}: ${reason}`);
  }

  /**
   * Returns any answer below 500 but for throttling. `makeRequest` is called for each try. A request that is not
   * `repeatable` ends in an `UnclearWriteError` as soon as it may have taken effect.
   */
  async send(
    makeRequest: () => Promise<PlainRequest>,
    { repeatable }: { repeatable: boolean },
  ): Promise<RestResponse> {
    for (let tries = 1, wasAnswered = false; ; tries++) {
      const request = await makeRequest();
      const result = await this.#try(request);
      if ("status" in result) return result;
      const { reason, mayHaveTakenEffect, waitMs, isHopeless } = result;
      const message = `${this.server} is unavailable at ${shownUri(request.url.origin)}: ${reason}`;
      if (mayHaveTakenEffect && !repeatable) throw new UnclearWriteError(message);
      wasAnswered ||= waitMs !== undefined;
      if (isHopeless || callSignal()?.aborted || tries >= maxAttempts(this.#hasAnswered)) {
        // Throttling may be the answer to a gateway's second try.
        if (wasAnswered && !repeatable) throw new UnclearWriteError(message);
        throwIfCallAborted();
        throw new StorageError("UNAVAILABLE", message);
      }
      await waitToRetry(tries, waitMs);
    }
  }

  close(): void {
    this.#agents.close();
  }

  async #try(request: PlainRequest): Promise<RestResponse | RequestFailure> {
    try {
      const sent = { "accept-encoding": "gzip", "user-agent": "lakemerge", ...request.headers };
      const response = await withAbortTimeout(sendRequest(this.#agents, { ...request, headers: sent }));
      this.#hasAnswered = true;
      const { statusCode: status = 0, headers } = response;
      const json = jsonObjectOf(await withAbortTimeout(bodyOf(response)));
      const reason = this.#reasonOf(response, json, request.headers);
      // Unity's answer to too many unpublished commits, which waiting does not mend.
      const isBacklog = isJsonObject(json.error) && json.error.type === "ResourceExhaustedException";
      if (isBacklog || (status < 500 && status !== 429 && status !== 408))
        return { status, json, reason, etag: headers.etag };
      const waitMs = Math.min(Number(headers["retry-after"]) * 1000 || 0, MAX_RETRY_AFTER_MS);
      return { reason, mayHaveTakenEffect: status !== 429, waitMs };
    } catch (error) {
      if (error instanceof LakemergeError) throw error;
      const reason = withoutSecrets(networkReason(error), this.#secrets);
      return {
        reason,
        mayHaveTakenEffect: !wasNeverSent(error),
        isHopeless: !this.#hasAnswered && /timeout/i.test(reason),
      };
    }
  }

  #reasonOf(
    { statusCode: status = 0, statusMessage: statusText }: IncomingMessage,
    json: RestResponse["json"],
    sent: PlainRequest["headers"],
  ): string {
    const { error, error_description: description, message, Message } = json;
    const words = [
      isJsonObject(error) ? error.message : description,
      error,
      message,
      Message,
      statusText,
    ].find((text) => typeof text === "string");
    // AWS quotes the request whose signature it refuses.
    const shown = withoutSecrets(String(words), [...this.#secrets, sent["x-amz-security-token"]]);
    return `${shown.split("\n")[0]?.slice(0, MAX_REASON_LENGTH) ?? ""} (${status})`.trim();
  }
}

interface RequestFailure {
  readonly reason: string;
  readonly mayHaveTakenEffect: boolean;
  readonly waitMs?: number;
  readonly isHopeless?: boolean;
}
