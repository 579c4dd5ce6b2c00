const tailsByGroup = new WeakMap<object, Map<string, Promise<unknown>>>();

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
  writerGroup: object,
  location: string,
  signal: AbortSignal | undefined,
  commit: () => Promise<T>,
): Promise<T> {
  const tails = tailsByGroup.get(writerGroup) ?? new Map<string, Promise<unknown>>();
  tailsByGroup.set(writerGroup, tails);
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
