// What a store's error means for us.
import { StorageError } from "../../errors.js";
import { withoutSecrets } from "../../util/secrets.js";
import { cloudOf, objectName } from "../locations.js";
import { networkReason, wasNeverSent } from "../network.js";
import type { Complaint } from "./store.js";

export interface Failure extends Complaint {
  readonly isTransient: boolean;
  readonly isThrottling: boolean;
  readonly mayHaveTakenEffect: boolean;
  /** Whether other credentials might do. */
  readonly isDenial: boolean;
  readonly reason: string;
}

export function failureOf(
  error: unknown,
  complaint: Complaint,
  secrets: Iterable<string | undefined>,
): Failure {
  const { status, name, kind } = complaint;
  const isDenial = kind === "denial" || status === 401 || status === 403;
  const isLost = status === undefined ? !isDenial : status === 408 || (status >= 500 && status !== 501);
  const text = withoutSecrets(networkReason(error), secrets).split("\n")[0] ?? "";
  const code = `${status ?? ""} ${name}`.trim();
  return {
    ...complaint,
    isDenial,
    isTransient: isLost || status === 429 || kind === "transient",
    isThrottling: status === 429 || status === 503,
    // Throttling may be the answer to a gateway's second try.
    mayHaveTakenEffect: (isLost && !wasNeverSent(error)) || status === 429,
    reason: status === undefined ? text : `${text.replace(/^Unknown(Error)?$|\.$/, "")} (${code})`.trim(),
  };
}

function codeOf({ status, kind, isDenial, isTransient }: Failure): StorageError["code"] {
  if (kind === "noBucket") return "BUCKET_NOT_FOUND";
  if (status === 404) return "NOT_FOUND";
  if (status === 507 || kind === "noSpace") return "NO_SPACE";
  if (isDenial) return "ACCESS_DENIED";
  return isTransient ? "UNAVAILABLE" : "REQUEST_REFUSED";
}

/** It has no cause, since the SDKs' errors carry the signed request. */
export class StoreError extends StorageError {
  readonly #failure: Failure;

  constructor(action: string, location: string, failure: Failure) {
    const code = codeOf(failure);
    const reason =
      code === "BUCKET_NOT_FOUND"
        ? `there is no ${cloudOf(location) === "azure" ? "container" : "bucket"} "${objectName(location).bucket}"`
        : [failure.reason.replace(/\.$/, ""), failure.advice].filter(Boolean).join(". ");
    super(code, `Cannot ${action} ${location}: ${reason}`);
    this.name = "StorageError";
    this.#failure = failure;
  }

  get failure(): Failure {
    return this.#failure;
  }
}

export function hasStatus(error: unknown, status: number): boolean {
  return error instanceof StoreError && error.failure.status === status;
}
