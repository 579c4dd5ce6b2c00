// Objects or Arrow's batches, whichever a caller's iterable has.
import type { Session } from "../duckdb/session.js";
import { InvalidInputError } from "../errors.js";
import { isArrow, stageArrow } from "./arrow/batches.js";
import type { HeldSource } from "./held.js";
import { stageRows } from "./rows.js";

type Items = Iterable<unknown> | AsyncIterable<unknown>;

/** The iterators and streams that have been given, and whether each was read to its end. */
const readBefore = new WeakMap<Items, boolean>();

/** What is left of a source is not the source: a sync would delete the rows that it lacks. */
function refuseRest(items: Items, isEmpty: boolean): void {
  const wasFinished = readBefore.get(items);
  // One that has more after its end is a queue.
  if (wasFinished === undefined || (wasFinished && !isEmpty)) return;
  throw new InvalidInputError(
    "INVALID_SOURCE",
    "The source is an iterator or a stream that has been read before. Give a new one, or an array",
  );
}

/** The first item, and all the items still to be read. */
async function peek(items: Items): Promise<[first: unknown, all: Items]> {
  if (Array.isArray(items)) return [items[0], items];
  refuseRest(items, false);
  // Arrow's asynchronous readers also have the other method, which throws.
  const isAsync = Symbol.asyncIterator in items;
  const iterator = isAsync ? items[Symbol.asyncIterator]() : items[Symbol.iterator]();
  const isOnce = ["next", "pipe", "getReader"].some((method) => method in items);
  const noted = (step: IteratorResult<unknown>): IteratorResult<unknown> => {
    if (isOnce) readBefore.set(items, step.done === true);
    return step;
  };
  const wasRead = readBefore.has(items);
  if (isOnce && !wasRead) readBefore.set(items, false);
  const first = await iterator.next();
  if (wasRead) refuseRest(items, first.done === true);
  const taken = [noted(first)];
  const end = iterator.return?.bind(iterator);
  const next = isAsync
    ? async () => taken.pop() ?? noted(await iterator.next())
    : () => taken.pop() ?? noted(iterator.next() as IteratorResult<unknown>);
  const all = { [isAsync ? Symbol.asyncIterator : Symbol.iterator]: () => ({ next, return: end }) };
  return [first.value, all as unknown as Items];
}

async function* asParts(items: Items): AsyncGenerator<{ rows: unknown }> {
  for await (const rows of items) yield { rows };
}

/** Stages objects, an Arrow table or record batch, or a sequence of those. */
export async function stageIterable(
  session: Session,
  items: Items,
  notesAbsence: boolean,
): Promise<HeldSource> {
  const [first, all] = await peek(isArrow(items) ? [items] : items);
  return isArrow(first)
    ? stageArrow(session, asParts(all), "the Arrow source")
    : stageRows(session, all, notesAbsence);
}
