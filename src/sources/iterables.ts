// Objects or Arrow's batches, whichever a caller's iterable has.
import type { Session } from "../duckdb/session.js";
import { isArrow, stageArrow } from "./arrow/batches.js";
import type { HeldSource } from "./held.js";
import { stageRows } from "./rows.js";

type Items = Iterable<unknown> | AsyncIterable<unknown>;

/** The first item, and all the items still to be read. */
async function peek(items: Items): Promise<[first: unknown, all: Items]> {
  if (Array.isArray(items)) return [items[0], items];
  // Arrow's asynchronous readers also have the other method, which throws.
  if (Symbol.asyncIterator in items) {
    const iterator = items[Symbol.asyncIterator]();
    const taken = [await iterator.next()];
    const next = async (): Promise<IteratorResult<unknown>> => taken.pop() ?? iterator.next();
    return [
      taken[0]?.value,
      { [Symbol.asyncIterator]: () => ({ next, return: iterator.return?.bind(iterator) }) },
    ];
  }
  const iterator = items[Symbol.iterator]();
  const taken = [iterator.next()];
  const next = (): IteratorResult<unknown> => taken.pop() ?? iterator.next();
  return [taken[0]?.value, { [Symbol.iterator]: () => ({ next, return: iterator.return?.bind(iterator) }) }];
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
