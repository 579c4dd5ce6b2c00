import { InvalidInputError } from "../../errors.js";
import { jsonPiece, jsonPointers, jsonValues } from "../json-text.js";
import type { Session } from "../session.js";
import { TEXT } from "../types.js";
import { mergeShapes, type Shape, typeOfShape } from "./shape.js";
import {
  checkColumnNames,
  givenColumnName,
  type StagedSource,
  stageNothing,
  type TypeGuess,
} from "./staged.js";

const MAX_COLUMNS = 10_000;

const SCALAR_SHAPES = new Map<string, Shape>([
  ["NULL", undefined],
  ["BOOLEAN", "boolean"],
  ["BIGINT", "long"],
  ["UBIGINT", "long"],
  ["DOUBLE", "double"],
  ["VARCHAR", "string"],
]);

/** From what DuckDB's `json_structure` says of a value. */
function shapeOf(structure: unknown): Shape {
  if (typeof structure === "string")
    return SCALAR_SHAPES.has(structure) ? SCALAR_SHAPES.get(structure) : "mixed";
  if (Array.isArray(structure)) return { kind: "list", element: shapeOf(structure[0] ?? "NULL") };
  return {
    kind: "struct",
    fields: new Map(Object.entries(structure as object).map(([name, item]) => [name, shapeOf(item)])),
  };
}

function guessOf(shape: Shape): TypeGuess {
  if (shape === undefined) return "null";
  if (shape === "long" || shape === "double") return "any";
  return shape === "string" ? "moments" : typeOfShape(shape);
}

/** Reads JSON Lines or one array of objects. Every row is looked at, so a late column is not missed. */
export async function stageJson(
  session: Session,
  paths: string,
  label: string,
  notesAbsence: boolean,
): Promise<StagedSource> {
  const documents = await session.materialize(
    "documents",
    `SELECT CAST(json AS VARCHAR) AS json FROM read_json_objects(${paths}, format = 'auto', hive_partitioning = false)`,
  );
  const shapes = new Map<string, Shape>();
  const structures = `SELECT json_structure(json) AS structure, min(rowid) + 1 AS first, bool_and(json_type(json) = 'OBJECT') AS "isObject"
    FROM ${documents} GROUP BY ALL ORDER BY first`;
  for await (const batch of session.batches(structures)) {
    for (const { structure, first, isObject } of batch) {
      if (!isObject)
        throw new InvalidInputError(
          "INVALID_SOURCE",
          `Row ${String(first)} of ${label} is not a JSON object`,
        );
      const shape = shapeOf(JSON.parse(structure as string));
      if (typeof shape !== "object" || shape.kind !== "struct") continue;
      for (const [name, field] of shape.fields) shapes.set(name, mergeShapes(shapes.get(name), field));
      if (shapes.size > MAX_COLUMNS)
        throw new InvalidInputError("LIMIT_EXCEEDED", `${label} has more than ${MAX_COLUMNS} columns`);
    }
  }
  const names = [...shapes.keys()];
  if (names.length === 0) {
    if ((await session.count(documents)) === 0) return stageNothing(session, label);
    throw new InvalidInputError("INVALID_SOURCE", `The objects in ${label} have no keys`);
  }
  checkColumnNames(names, label);
  const cells = names.map((_, index) => `${jsonPiece(`pieces[${index + 1}]`)} AS c${index}`);
  const marks = notesAbsence
    ? names.map((_, index) => `has_keys[${index + 1}] AS ${givenColumnName(index)}`)
    : [];
  const parts = `${jsonValues("json", names)} AS pieces, json_exists(json, ${jsonPointers(names)}) AS has_keys`;
  const table = await session.materialize(
    "source",
    `SELECT ${[...cells, ...marks].join(", ")} FROM (SELECT ${parts} FROM ${documents})`,
  );
  await session.run(`DROP TABLE ${documents}`);
  return {
    table,
    columns: Array.from(shapes, ([name, shape], index) => ({
      name,
      type: TEXT,
      guess: guessOf(shape),
      givenColumn: notesAbsence ? givenColumnName(index) : undefined,
    })),
    label,
  };
}
