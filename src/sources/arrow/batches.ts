// Arrow's tables and record batches reach DuckDB column by column, as a scratch Parquet file.
import { open } from "node:fs/promises";
import { quoteName, quotePaths, READ_OPTIONS } from "../../duckdb/quote.js";
import type { Session } from "../../duckdb/session.js";
import { engineType, NULL_TYPE, sqlType } from "../../duckdb/types.js";
import { InvalidInputError, present } from "../../errors.js";
import { FileOutput } from "../../parquet/file-output.js";
import { ScratchFile, type ScratchTarget } from "../../parquet/scratch-file.js";
import { onDisk } from "../../storage/local.js";
import type { DataType } from "../../table/schema.js";
import { HeldSource } from "../held.js";
import type { SourceFile } from "../source-file.js";
import { checkColumnNames } from "../staged.js";
import { leafCount, shredderOf } from "./shredding.js";
import { type ArrowData, type ArrowField, isArrowNull, nameOf, nulls, typeOfArrow } from "./types.js";

const PAGE_ROWS = 16_384;
/** Fewer are as quick to load into a table. */
const VIEWED_FROM_ROWS = 100_000;

/** A table, which has `batches`, or a record batch. */
interface ArrowRows {
  readonly schema: { readonly fields: readonly ArrowField[] };
  readonly numRows: number;
  readonly batches?: readonly ArrowRows[];
  readonly data: ArrowData;
  readonly getChildAt: unknown;
}

export interface ArrowPart {
  readonly rows: unknown;
  /** The file that it comes from. */
  readonly file?: SourceFile;
}

interface ArrowColumn {
  readonly name: string;
  readonly type: DataType;
  /** Whether it has the type that holds only NULL. It is stored as text. */
  readonly isNull: boolean;
  /** Why it cannot be used. It is then stored as NULLs, so that a statement that ignores it can run. */
  readonly refusal?: InvalidInputError;
}

export function isArrow(value: unknown): value is ArrowRows {
  const { getChildAt, schema } = (value ?? {}) as Partial<ArrowRows>;
  return typeof getChildAt === "function" && Array.isArray(schema?.fields);
}

function columnsOf({ schema }: ArrowRows): ArrowColumn[] {
  return schema.fields.map((field) => {
    const name = nameOf(field);
    try {
      return { name, type: typeOfArrow(field, name), isNull: isArrowNull(field) };
    } catch (refusal) {
      if (!(refusal instanceof InvalidInputError)) throw refusal;
      return { name, type: { kind: "string" }, isNull: true, refusal };
    }
  });
}

/** In words, if there is one. */
function differenceOf(first: readonly ArrowColumn[], later: readonly ArrowColumn[]): string | undefined {
  const typesOf = (columns: readonly ArrowColumn[]): Map<string, string> =>
    new Map(
      columns.map(({ name, type, isNull, refusal }) => [
        name,
        refusal ? "of a type that no table has" : isNull ? "without a type" : sqlType(type),
      ]),
    );
  const [before, after] = [typesOf(first), typesOf(later)];
  const name = [...before.keys(), ...after.keys()].find((own) => before.get(own) !== after.get(own));
  if (name === undefined) return later.length > after.size ? "a name comes twice" : undefined;
  return `"${name}" is first ${before.get(name) ?? "missing"}, and then ${after.get(name) ?? "missing"}`;
}

async function addBatch(
  session: Session,
  file: ScratchFile,
  columns: readonly ArrowColumn[],
  { schema, data, numRows }: ArrowRows,
): Promise<void> {
  const arrays = new Map(schema.fields.map(({ name }, place) => [name, data.children[place]]));
  for (let start = 0; start < numRows; start += PAGE_ROWS) {
    const end = Math.min(numRows, start + PAGE_ROWS);
    const shred = shredderOf(start, end);
    let leaf = 0;
    for (const { name, type, isNull } of columns) {
      shred(isNull ? nulls(numRows) : present(arrays.get(name)), type, leaf, {
        column: name,
        addPage: file.addPage.bind(file),
      });
      leaf += leafCount(type);
    }
    await file.endRows(end - start);
    session.signal?.throwIfAborted();
  }
}

async function writeParts(
  session: Session,
  target: ScratchTarget,
  parts: AsyncIterable<ArrowPart>,
  label: string,
): Promise<{ columns: ArrowColumn[]; rows: number }> {
  let first: { columns: ArrowColumn[]; file: ScratchFile } | undefined;
  for await (const { rows, file } of parts) {
    const columns = isArrow(rows) ? columnsOf(rows) : [];
    if (!first) {
      if (columns.length === 0)
        throw new InvalidInputError("INVALID_SOURCE", `There is no column in ${label}`);
      checkColumnNames(columns, label);
      first = {
        columns,
        file: new ScratchFile(
          target,
          columns.map(({ type }) => type),
        ),
      };
    }
    const difference = differenceOf(first.columns, columns);
    if (!isArrow(rows) || difference !== undefined)
      throw new InvalidInputError(
        "INVALID_SOURCE",
        file
          ? `${file.name} has other columns or types than what comes before it in ${label}: ${present(difference)}`
          : `The batches of ${label} do not all have the same columns: ${present(difference)}`,
      );
    for (const batch of rows.batches ?? [rows]) await addBatch(session, first.file, first.columns, batch);
    await first.file.release();
    if (file?.tally) file.tally.rows += rows.numRows;
  }
  const { columns, file } = present(first);
  await file.finish();
  return { columns, rows: file.rows };
}

/** SQL for whether a map in the value repeats a key, or has NULL for one. Undefined for a type without maps. */
function hasBadMap(value: string, type: DataType, depth = 0): string | undefined {
  const among = (items: string, item: DataType): string[] => {
    const test = hasBadMap(`item${depth}`, item, depth + 1);
    return test ? [`list_bool_or(list_transform(${items}, lambda item${depth}: ${test}))`] : [];
  };
  const tests =
    type.kind === "struct"
      ? type.fields.flatMap(
          (field) => hasBadMap(`(${value}).${quoteName(field.name)}`, field.type, depth) ?? [],
        )
      : type.kind === "list"
        ? among(value, type.element.type)
        : type.kind === "map"
          ? [
              `list_unique(map_keys(${value})) < cardinality(${value})`,
              ...among(`map_values(${value})`, type.value.type),
            ]
          : [];
  return tests.join(" OR ") || undefined;
}

/** There must be at least one part. */
export async function stageArrow(
  session: Session,
  parts: AsyncIterable<ArrowPart>,
  label: string,
): Promise<HeldSource> {
  const path = session.tempFile(".parquet");
  const handle = await onDisk("write", path, () => open(path, "wx"));
  const { columns, rows } = await writeParts(
    session,
    { path, output: new FileOutput(handle) },
    parts,
    label,
  ).finally(() => handle.close());
  const file = `read_parquet(${quotePaths([path])}, ${READ_OPTIONS})`;
  return new HeldSource(
    session,
    columns.map(({ name }) => name),
    { label },
    async (places) => {
      const used = places.map((place) => present(columns[place]));
      for (const { refusal } of used) if (refusal) throw refusal;
      const cells = places
        .map((place, index) => `${present(used[index]).isNull ? "NULL" : `c${place}`} AS c${index}`)
        .join(", ");
      const table =
        rows < VIEWED_FROM_ROWS
          ? await session.materialize("source", `SELECT ${cells} FROM ${file}`)
          : session.uniqueName("source");
      if (rows >= VIEWED_FROM_ROWS)
        await session.run(
          `CREATE TEMP VIEW ${table} AS SELECT ${cells}, file_row_number AS rowid FROM ${file}`,
        );
      for (const [index, { name, type }] of used.entries()) {
        const test = hasBadMap(`c${index}`, type);
        if (test && (await session.count(`(FROM ${table} WHERE ${test} LIMIT 1)`)) > 0)
          throw new InvalidInputError(
            "INVALID_SOURCE",
            `A map in column "${name}" of ${label} repeats a key, or has NULL for one`,
          );
      }
      return {
        table,
        label,
        columns: used.map(({ name, type, isNull }) => ({
          name,
          type: isNull ? NULL_TYPE : engineType(type),
        })),
      };
    },
  );
}
