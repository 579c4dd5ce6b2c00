// What the failures of a connection say about a request, and how long to wait before the next.
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../errors.js";
import { callSignal } from "./call-signal.js";

const NEVER_SENT =
  /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|ERR_TLS_.*|ERR_SSL_.*|EPROTO|.*CERT.*|UNABLE_TO_VERIFY_.*)$/;

const FIRST_WAIT_MS = 50;
const LONGEST_WAIT_MS = 20_000;
/** These wait 50 seconds in all, on average, as Iceberg's Java library does. A store takes that long to scale. */
export const THROTTLED_ATTEMPTS = 12;

/** Eight tries wait five seconds in all, on average. A server that has never answered is probably not there. */
export function maxAttempts(hasAnswered: boolean): number {
  return hasAnswered ? 8 : 2;
}

function rootCause(error: unknown): NodeJS.ErrnoException {
  const { cause, errors } = error as { cause?: unknown; errors?: unknown[] };
  const inner = cause ?? errors?.[0];
  return inner ? rootCause(inner) : (error as NodeJS.ErrnoException);
}

/** Whether the server cannot have seen the request. */
export function wasNeverSent(error: unknown): boolean {
  const { code = "", syscall } = rootCause(error);
  return syscall === "connect" || NEVER_SENT.test(code);
}

export function networkReason(error: unknown): string {
  return messageOf(rootCause(error));
}

export async function waitToRetry(tries: number, atLeastMs = 0): Promise<void> {
  const ms = Math.max(
    atLeastMs,
    Math.min(FIRST_WAIT_MS * 2 ** (tries - 1), LONGEST_WAIT_MS) * (0.5 + Math.random() / 2),
  );
  // The next try finds the abort.
  await sleep(ms, undefined, { signal: ms > 1000 ? callSignal() : undefined }).catch(() => undefined);
}
