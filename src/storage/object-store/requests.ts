// Sends requests to one cloud: with the credentials for their location, a bounded number at once, and again after a failure.
import pLimit from "p-limit";
import { LakemergeError } from "../../errors.js";
import { getOrCreate } from "../../util/collections.js";
import { throwIfCallAborted, withAbortTimeout } from "../call-signal.js";
import { Agents } from "../http/agents.js";
import { type ObjectName, objectName } from "../locations.js";
import { maxAttempts, THROTTLED_ATTEMPTS, waitToRetry } from "../network.js";
import type { Access, CloudOptions } from "./access.js";
import { type Failure, failureOf, StoreError } from "./failures.js";
import type { GrantedFolders } from "./grants.js";
import type { ObjectStore, OpenStore } from "./store.js";

const CONCURRENT_REQUESTS = 32;
const MAX_SILENCES = 3;
/** Credentials are renewed this long before they expire. */
const RENEWAL_MARGIN_MS = 60_000;

export interface SendOptions {
  readonly signal?: AbortSignal;
  /** Hears of every try that failed, the last one too. */
  readonly onFailure?: (failure: Failure) => void;
}

/** It must read the whole answer, so that a reset in its body is retried too. */
export type Call<T> = (store: ObjectStore, name: ObjectName) => Promise<T>;

type Action = "look at" | "read" | "list" | "write" | "delete";

export interface Connection {
  readonly store: ObjectStore;
  hasAnswered: boolean;
  /** By bucket: the finding that it honours the condition of a put. */
  readonly conditionChecks: Map<string, Promise<void>>;
}

export class Requests {
  readonly #agents = new Agents();
  readonly #limitRequests = pLimit(CONCURRENT_REQUESTS);
  readonly #connections = new WeakMap<Access, Promise<Connection>>();
  readonly #renewals = new WeakMap<Access, Promise<unknown>>();

  constructor(
    private readonly open: OpenStore,
    private readonly options: CloudOptions,
    private readonly grants: GrantedFolders,
  ) {}

  connectionTo(location: string): Promise<Connection> {
    return this.#connect(this.grants.reaching(location)[0]);
  }

  async send<T>(action: Action, location: string, call: Call<T>, options: SendOptions = {}): Promise<T> {
    const mayBorrow = action === "read" || action === "look at";
    for (let choice = 0; ; choice++) {
      const grants = (): Access[] => this.grants.reaching(location);
      const isLast = !mayBorrow || choice + 1 >= grants().length;
      const access = (): Access => grants()[choice] ?? {};
      const result = await this.#sendWith(
        access,
        (store) => call(store, objectName(location)),
        options,
        isLast,
      );
      if ("answer" in result) return result.answer;
      if (isLast || !result.isDenial) throw new StoreError(action, location, result);
    }
  }

  close(): void {
    this.#agents.close();
  }

  async #sendWith<T>(
    currentAccess: () => Access,
    call: (store: ObjectStore) => Promise<T>,
    { signal, onFailure }: SendOptions,
    renewsOnDenial: boolean,
  ): Promise<{ answer: T } | Failure> {
    const { expiresMs = Infinity } = currentAccess();
    // They may still be good, so a catalog that is down now is no reason to stop.
    if (expiresMs - Date.now() < RENEWAL_MARGIN_MS) await this.#renew(currentAccess()).catch(() => undefined);
    let [mayRenew, silences] = [renewsOnDenial, 0];
    for (let tries = 1; ; tries++) {
      const access = currentAccess();
      const connection = await this.#connect(access);
      const { store } = connection;
      try {
        const answer = await withAbortTimeout(
          this.#limitRequests(() => {
            signal?.throwIfAborted();
            return call(store);
          }),
        );
        connection.hasAnswered = true;
        return { answer };
      } catch (error) {
        signal?.throwIfAborted();
        if (error instanceof LakemergeError) throw error;
        const complaint = store.complaintOf(error);
        connection.hasAnswered ||= complaint.status !== undefined;
        const failure = failureOf(error, complaint, await store.secrets(connection.hasAnswered));
        onFailure?.(failure);
        if (failure.isTransient) throwIfCallAborted();
        silences += Number(failure.reason.includes("timeout: "));
        const attempts = failure.isThrottling ? THROTTLED_ATTEMPTS : maxAttempts(connection.hasAnswered);
        // The answer to a HEAD has no body, so an expired token is a bare 400.
        const mayHaveExpired = failure.status !== undefined && (failure.isDenial || failure.status === 400);
        if (failure.isTransient && silences < MAX_SILENCES && tries < attempts) {
          await waitToRetry(tries);
        } else if (mayHaveExpired && mayRenew) {
          mayRenew = false;
          await this.#renew(access);
        } else {
          return failure;
        }
      }
    }
  }

  #connect(access: Access): Promise<Connection> {
    return getOrCreate(this.#connections, access, async () => ({
      store: await this.open(this.options, access, this.#agents),
      hasAnswered: false,
      conditionChecks: new Map(),
    }));
  }

  /** Requests that fail together share one renewal. A new connection asks the SDK's chain again. */
  async #renew(access: Access): Promise<void> {
    this.#connections.delete(access);
    const renewal = getOrCreate(this.#renewals, access, () => Promise.resolve(access.renew?.()));
    await renewal.finally(() => this.#renewals.delete(access));
  }
}
