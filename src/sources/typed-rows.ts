// Avro data and a table's metadata go the way of JavaScript rows, and then get their own types back.
import { castText } from "../duckdb/literals.js";
import { quoteName } from "../duckdb/quote.js";
import type { Session } from "../duckdb/session.js";
import { sqlType } from "../duckdb/types.js";
import { InvalidInputError } from "../errors.js";
import { type DataType, foldName, newField } from "../table/schema.js";
import { HeldSource } from "./held.js";
import { stageRows } from "./rows.js";
import type { SourceFile } from "./source-file.js";
import { checkColumnNames, stageQuery } from "./staged.js";
import { typeSource } from "./typing/typed.js";

interface TypedColumn {
  readonly name: string;
  /** Undefined for the type that holds only NULL. */
  readonly type: DataType | undefined;
}

/** A batch or a file. Its rows must be read before the next is asked for. */
export interface TypedRows {
  readonly columns: readonly TypedColumn[];
  readonly rows: Iterable<unknown>;
  /** The file that it comes from. */
  readonly file?: SourceFile;
}

function columnsText({ columns }: TypedRows): string {
  return JSON.stringify(columns.map(({ name, type }) => [name, type && sqlType(type)]).sort());
}

/** There must be at least one part. */
export async function stageTypedRows(
  session: Session,
  parts: AsyncIterable<TypedRows>,
  label: string,
): Promise<HeldSource> {
  let columns: readonly TypedColumn[] = [];
  async function* rows(): AsyncGenerator {
    let expected: string | undefined;
    for await (const part of parts) {
      if (expected === undefined) {
        [columns, expected] = [part.columns, columnsText(part)];
        checkColumnNames(columns, label);
      } else if (columnsText(part) !== expected) {
        throw new InvalidInputError(
          "INVALID_SOURCE",
          part.file
            ? `${part.file.name} has other columns or types than what comes before it in ${label}`
            : `The batches of ${label} do not all have the same columns`,
        );
      }
      for (const row of part.rows) {
        if (part.file?.tally) part.file.tally.rows++;
        yield row;
      }
    }
  }
  const texts = await stageRows(session, rows(), false);
  const fields = new Map(
    columns.flatMap(({ name, type }) => (type ? [[foldName(name), newField(name, type)]] : [])),
  );
  if (texts.names.length > 0 || fields.size === 0) {
    return new HeldSource(session, texts.names, { label }, async (places) => {
      const used = new Set(places);
      const staged = await texts.stage((_, place) => used.has(place));
      return typeSource(session, { ...staged, label }, ({ name }) => fields.get(foldName(name)));
    });
  }
  const nulls = columns.map(
    ({ name, type }) => `${type ? castText(undefined, type) : "NULL"} AS ${quoteName(name)}`,
  );
  return HeldSource.of(session, await stageQuery(session, `SELECT ${nulls.join(", ")} WHERE false`, label));
}

export function stageTypedFiles(
  session: Session,
  files: readonly SourceFile[],
  partsOf: (file: SourceFile) => Iterable<TypedRows> | AsyncIterable<TypedRows>,
  label: string,
): Promise<HeldSource> {
  async function* parts(): AsyncGenerator<TypedRows> {
    for (const file of files) for await (const part of partsOf(file)) yield { ...part, file };
  }
  return stageTypedRows(session, parts(), label);
}
