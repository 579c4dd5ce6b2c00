import { jsonPiece, jsonPointers, jsonValues } from "../../duckdb/json-text.js";
import { MAX_NESTING } from "../../duckdb/literals.js";
import { mapColumns } from "../../duckdb/per-column.js";
import { requireWellFormed } from "../../duckdb/quote.js";
import type { Session } from "../../duckdb/session.js";
import { TEXT } from "../../duckdb/types.js";
import { InvalidInputError, messageOf } from "../../errors.js";
import { HeldSource } from "../held.js";
import { type ReadOptions, unreadable } from "../read-options.js";
import { mergeShapes, type Shape, typeOfShape } from "../shape.js";
import { writeTemporary } from "../source-file.js";
import { givenColumnName, spellingOf, type StagedSource, type TypeGuess } from "../staged.js";
import { type FileRead, isReadFailure, readFiles } from "./file-reads.js";
import { asOneLine, lineOfKey, objectsOf } from "./json-objects.js";
import { isCleanUtf8, type TextFile } from "./text-file.js";

/** DuckDB's limit. */
const MAX_JSON_DEPTH = 128;

const SCALAR_SHAPES = new Map<string, Shape>([
  ["NULL", undefined],
  ["BOOLEAN", "boolean"],
  ["BIGINT", "long"],
  ["UBIGINT", "long"],
  ["HUGEINT", "long"],
  ["DOUBLE", "double"],
  ["VARCHAR", "string"],
]);

/** From what DuckDB's `json_structure` says of a value. What is nested more deeply than a type may be stays text. */
function shapeOf(structure: unknown, depth = 0): Shape {
  if (typeof structure === "string")
    return SCALAR_SHAPES.has(structure) ? SCALAR_SHAPES.get(structure) : "mixed";
  if (depth > MAX_NESTING) return "mixed";
  if (Array.isArray(structure)) return { kind: "list", element: shapeOf(structure[0] ?? "NULL", depth + 1) };
  return {
    kind: "struct",
    fields: new Map(
      Object.entries(structure as object).map(([name, item]) => [name, shapeOf(item, depth + 1)]),
    ),
  };
}

function guessOf(shape: Shape): TypeGuess {
  if (shape === undefined) return "null";
  if (shape === "long" || shape === "double") return "numbers";
  return shape === "string" ? "moments" : typeOfShape(shape);
}

function readSql(paths: string, settings: string): string {
  return `SELECT CAST(json AS VARCHAR) AS json FROM read_json_objects(${paths}, ${settings}, hive_partitioning = false)`;
}

function inPlace(file: TextFile): FileRead | undefined {
  const query = (paths: string): string => readSql(paths, "format = 'auto', compression = 'uncompressed'");
  // Behind a byte-order mark, DuckDB does not see an array.
  return isCleanUtf8(file) && !file.hasByteOrderMark ? { path: file.path, query } : undefined;
}

async function* cleanText(file: TextFile): AsyncGenerator<string> {
  for await (const objects of objectsOf(file))
    yield objects.map((object) => `${asOneLine(object)}\n`).join("");
}

/** `JSON.parse` takes an escape for half of a surrogate pair, and DuckDB does not. */
function refuseHalfPairs(key: string, value: unknown): unknown {
  requireWellFormed(key);
  return typeof value === "string" ? requireWellFormed(value) : value;
}

/** DuckDB's own message would name a line of the copy. */
async function refuseMalformed(files: readonly TextFile[]): Promise<void> {
  for (const file of files) {
    for await (const objects of objectsOf(file)) {
      for (const { line, text } of objects) {
        try {
          // DuckDB takes these for numbers.
          JSON.parse(text.replace(/\b(NaN|Infinity)\b/g, "0"), refuseHalfPairs);
        } catch (error) {
          throw unreadable(file.name, `the object on line ${line} is not valid JSON: ${messageOf(error)}`);
        }
      }
    }
  }
}

async function readDocuments(session: Session, files: readonly TextFile[]): Promise<string> {
  try {
    return await readFiles(session, files, inPlace, async (file) => ({
      path: await writeTemporary(session, cleanText(file)),
      query: (paths) => readSql(paths, "format = 'newline_delimited'"),
    }));
  } catch (error) {
    if (isReadFailure(error)) await refuseMalformed(files);
    throw error;
  }
}

async function locate(files: readonly TextFile[], row: number, key?: string): Promise<string | undefined> {
  let remaining = row;
  for (const file of files) {
    for await (const objects of objectsOf(file)) {
      const found = objects[remaining];
      if (found) return `line ${lineOfKey(found, key)} of ${file.name}`;
      remaining -= objects.length;
    }
  }
  return undefined;
}

/** A manifest beside an export's parts would otherwise become a row of NULLs. */
async function refuseStranger(
  session: Session,
  documents: string,
  files: readonly TextFile[],
): Promise<void> {
  let [start, first]: [number, { name: string; keys: Set<string> } | undefined] = [0, undefined];
  for (const { name, tally: { rows } = { rows: 0 } } of files) {
    const found = await session.rows<{ key: string }>(
      `SELECT DISTINCT lower(unnest(json_keys(json))) AS key FROM ${documents} WHERE rowid >= ${start} AND rowid < ${(start += rows)}`,
    );
    if (rows === 0) continue;
    const own = (first ??= { name, keys: new Set(found.map(({ key }) => key)) });
    if (own.name !== name && !found.some(({ key }) => own.keys.has(key)))
      throw unreadable(
        name,
        `it has none of the keys of ${own.name}, so one of them is no part of the export. Name the parts with a glob`,
      );
  }
}

/** Every row is looked at, so a late column is not missed. */
async function shapesOfColumns(
  session: Session,
  documents: string,
  files: readonly TextFile[],
  label: string,
): Promise<Map<string, Shape>> {
  const shapes = new Map<string, Shape>();
  let [firstKeys, hasUnlike]: [Set<string> | undefined, boolean] = [undefined, false];
  const structures = `SELECT json_structure(json) AS structure, len(json_keys(json)) AS keys, starts_with(json, '{') AS "isObject",
    min(rowid) AS first FROM ${documents} GROUP BY ALL ORDER BY first`;
  for await (const batch of session.batches(structures)) {
    for (const { structure, keys, isObject, first } of batch) {
      const shape = shapeOf(JSON.parse(structure as string));
      const fields =
        typeof shape === "object" && shape.kind === "struct" ? shape.fields : new Map<string, Shape>();
      if (!isObject || Number(keys) > fields.size) {
        const place = (await locate(files, Number(first))) ?? label;
        throw new InvalidInputError(
          "INVALID_SOURCE",
          `The value on ${place} ${isObject ? "repeats a key" : "is not a JSON object"}`,
        );
      }
      for (const [name, field] of fields) shapes.set(name, mergeShapes(shapes.get(name), field));
      const known = (firstKeys ??= new Set(fields.keys()));
      hasUnlike ||= ![...fields.keys()].some((name) => known.has(name));
    }
  }
  if (hasUnlike && files.length > 1) await refuseStranger(session, documents, files);
  return shapes;
}

function splitDocuments(
  session: Session,
  documents: string,
  keys: readonly string[],
  notesAbsence: boolean,
): Promise<string> {
  const cells = keys.map((_, index) => ({
    value: `pieces[${index + 1}]`,
    map: jsonPiece,
  }));
  const marks = notesAbsence
    ? keys.map((_, index) => `has_keys[${index + 1}] AS ${givenColumnName(index)}`)
    : [];
  const parts = [
    `${jsonValues("json", keys)} AS pieces`,
    ...(notesAbsence ? [`json_exists(json, ${jsonPointers(keys)}) AS has_keys`] : []),
  ];
  return session.materialize(
    "source",
    mapColumns(`(SELECT ${parts.join(", ")}, rowid AS rowid FROM ${documents})`, cells, marks),
  );
}

/** Reads JSON Lines or one array of objects. */
export async function stageJson(
  session: Session,
  texts: AsyncIterable<TextFile>,
  options: ReadOptions,
  label: string,
  notesAbsence: boolean,
): Promise<HeldSource> {
  const files: TextFile[] = [];
  // A glob's heads could fill the memory.
  for await (const text of texts) files.push({ ...text, head: "" });
  const documents = await readDocuments(session, files);
  const shapes = await shapesOfColumns(session, documents, files, label).catch((error: unknown) => {
    if (!messageOf(error).includes("maximum recursion depth")) throw error;
    throw new InvalidInputError(
      "LIMIT_EXCEEDED",
      `A value in ${label} is nested more than ${MAX_JSON_DEPTH} deep`,
    );
  });
  const names = [...shapes.keys()];
  if (names.length === 0) {
    if ((await session.count(documents)) === 0) return HeldSource.empty(session, { label });
    throw new InvalidInputError("INVALID_SOURCE", `The objects in ${label} have no keys`);
  }
  return new HeldSource(session, names, { label }, async (_, used): Promise<StagedSource> => {
    const table = await splitDocuments(session, documents, used, notesAbsence);
    if (used.length === names.length) await session.run(`DROP TABLE ${documents}`);
    return {
      table,
      columns: used.map((name, index) => ({
        name,
        type: TEXT,
        guess: guessOf(shapes.get(name)),
        isMixed: shapes.get(name) === "mixed",
        givenColumn: notesAbsence ? givenColumnName(index) : undefined,
      })),
      label,
      spelling: spellingOf(options, files),
      locate: (row, column) => locate(files, row, column === undefined ? undefined : used[column]),
    };
  });
}
