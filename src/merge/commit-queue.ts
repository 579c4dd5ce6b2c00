import type { Storage } from "../storage/storage.js";

const tailsByStorage = new WeakMap<Storage, Map<string, Promise<unknown>>>();

function untilAborted(turn: Promise<unknown>, signal: AbortSignal | undefined): Promise<void> {
  return new Promise((resolve) => {
    const proceed = (): void => {
      signal?.removeEventListener("abort", proceed);
      resolve();
    };
    if (signal?.aborted) proceed();
    else signal?.addEventListener("abort", proceed);
    void turn.then(proceed);
  });
}

/** Runs this process's commits to one table in turn, since racing each other would only waste their work. */
export function inCommitQueue<T>(
  storage: Storage,
  location: string,
  signal: AbortSignal | undefined,
  commit: () => Promise<T>,
): Promise<T> {
  const tails = tailsByStorage.get(storage) ?? new Map<string, Promise<unknown>>();
  tailsByStorage.set(storage, tails);
  const turn = tails.get(location) ?? Promise.resolve();
  const result = untilAborted(turn, signal).then(() => {
    signal?.throwIfAborted();
    return commit();
  });
  const tail = Promise.allSettled([turn, result]).then(() => {
    if (tails.get(location) === tail) tails.delete(location);
  });
  tails.set(location, tail);
  return result;
}
