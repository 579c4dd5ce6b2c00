// Arrow data goes the way of JavaScript rows, and then gets its own types back.
import { InvalidInputError, present } from "../../errors.js";
import { findNamed, newField } from "../../table/schema.js";
import { castText } from "../literals.js";
import { quoteName } from "../quote.js";
import type { Session } from "../session.js";
import { type ArrowField, type ArrowVector, isArrowNull, readerOf, typeOfArrow } from "./arrow-values.js";
import { stageRows } from "./rows.js";
import { checkColumnNames, type StagedSource, stageQuery } from "./staged.js";
import { typeSource } from "./typed.js";

const LABEL = "the Arrow source";

type Items = Iterable<unknown> | AsyncIterable<unknown>;

/** A table or a record batch. */
interface ArrowRows {
  readonly schema: { readonly fields: readonly ArrowField[] };
  readonly numRows: number;
  readonly batches?: readonly ArrowRows[];
  getChildAt(index: number): ArrowVector | null;
}

function isArrow(value: unknown): value is ArrowRows {
  const { getChildAt, schema } = (value ?? {}) as Partial<ArrowRows>;
  return typeof getChildAt === "function" && Array.isArray(schema?.fields);
}

function columnsText({ schema }: ArrowRows): string {
  return JSON.stringify(schema.fields.map(({ name, type }) => [name, typeOfArrow(type, name)]));
}

async function* rowsOf(parts: Items, first: ArrowRows): AsyncGenerator<object> {
  for await (const part of parts) {
    if (!isArrow(part) || columnsText(part) !== columnsText(first))
      throw new InvalidInputError(
        "INVALID_SOURCE",
        `The batches of ${LABEL} do not all have the same columns`,
      );
    for (const batch of part.batches ?? [part]) {
      const columns = first.schema.fields.map(({ name }, place) => ({
        name,
        read: readerOf(present(batch.getChildAt(place) ?? undefined)),
      }));
      for (let index = 0; index < batch.numRows; index++)
        yield Object.fromEntries(columns.map(({ name, read }) => [name, read(index)]));
    }
  }
}

async function stageArrow(session: Session, parts: Items, first: ArrowRows): Promise<StagedSource> {
  const { fields } = first.schema;
  checkColumnNames(
    fields.map(({ name }) => name),
    LABEL,
  );
  const typed = fields
    .filter((field) => !isArrowNull(field))
    .map(({ name, type }) => newField(name, typeOfArrow(type, name)));
  const texts = { ...(await stageRows(session, rowsOf(parts, first), false)), label: LABEL };
  if (texts.columns.length > 0 || typed.length === 0)
    return typeSource(session, texts, ({ name }) => findNamed(typed, name));
  const columns = fields.map(({ name }) => {
    const field = findNamed(typed, name);
    return `${field ? castText(undefined, field.type) : "NULL"} AS ${quoteName(name)}`;
  });
  return stageQuery(session, `SELECT ${columns.join(", ")} WHERE false`, LABEL);
}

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

/** Stages objects, an Arrow table or record batch, or a sequence of those. */
export async function stageIterable(
  session: Session,
  items: Items,
  notesAbsence: boolean,
): Promise<StagedSource> {
  const [first, all] = await peek(isArrow(items) ? [items] : items);
  return isArrow(first) ? stageArrow(session, all, first) : stageRows(session, all, notesAbsence);
}
