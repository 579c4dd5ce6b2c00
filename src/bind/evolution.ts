// Schema evolution: the table's schema, grown to hold what a statement assigns from its source.
import type { Session } from "../duckdb/session.js";
import { parseExpressions } from "../duckdb/syntax.js";
import { nearestPrimitive } from "../duckdb/types.js";
import { present } from "../errors.js";
import type { StagedColumn, StagedSource } from "../sources/staged.js";
import { tableTypesOf } from "../sources/typing/typed.js";
import { checkNames } from "../sql/ddl.js";
import { type Assignment, outlineOf, type Statement } from "../sql/tree.js";
import { isRetyped, pairFields } from "../table/revision.js";
import {
  childrenOf,
  type DataType,
  type Field,
  findNamed,
  foldName,
  isInteger,
  isPrimitive,
  newField,
  type PrimitiveType,
  type Schema,
  withChildren,
} from "../table/schema.js";
import type { Snapshot } from "../table/snapshot.js";
import { assignedNames } from "./recipes.js";
import { ruledColumns } from "./row-rules.js";

const MAX_PRECISION = 38;
const INTEGER_BITS = { byte: 8n, short: 16n, int: 32n, long: 64n };

type Widens = (from: PrimitiveType, to: PrimitiveType) => boolean;

export interface Evolution {
  /** Absent if it stays as it is. */
  readonly schema: Schema | undefined;
  /** By source column: the type that it came with, before the table's is put on it. */
  readonly givenTypes: ReadonlyMap<string, DataType>;
}

/** Types of the field's own family that hold the given one, best first. */
function widerTypes(own: PrimitiveType, given: PrimitiveType): PrimitiveType[] {
  if (own.kind === "decimal" && given.kind === "decimal") {
    const whole = Math.max(own.precision - own.scale, given.precision - given.scale);
    return [Math.max(own.scale, given.scale), own.scale]
      .map((scale) => ({ kind: "decimal" as const, precision: whole + scale, scale }))
      .filter(({ precision }) => precision > own.precision && precision <= MAX_PRECISION);
  }
  const isKin = (isInteger(own) && isInteger(given)) || own.kind === "float" || own.kind === "date";
  return isKin ? [given] : [];
}

function grown(field: Field, given: DataType, widens: Widens): Field {
  const { type } = field;
  if (isPrimitive(type)) {
    const wider = isPrimitive(given) ? widerTypes(type, given).find((to) => widens(type, to)) : undefined;
    return wider ? { ...field, type: wider } : field;
  }
  // JSON and JavaScript spell a map as an object.
  if (type.kind === "map" && given.kind === "struct") {
    const value = given.fields.reduce((own, entry) => grown(own, entry.type, widens), type.value);
    return withChildren(field, [type.key, value]);
  }
  if (type.kind !== given.kind) return field;
  const parts = childrenOf(given);
  if (type.kind === "struct") {
    // A tuple has no names, and pairs by position.
    return parts.some(({ name }) => name === "")
      ? field
      : withChildren(field, grownFields(type.fields, parts, widens));
  }
  const isKey = (index: number): boolean => type.kind === "map" && index === 0;
  return withChildren(
    field,
    childrenOf(type).map((part, index) =>
      isKey(index) ? part : grown(part, present(parts[index]).type, widens),
    ),
  );
}

function grownFields(fields: Schema, given: Schema, widens: Widens): Field[] {
  const known = fields.map((field) => {
    const own = findNamed(given, field.name);
    return own ? grown(field, own.type, widens) : field;
  });
  return [...known, ...given.filter(({ name }) => !findNamed(fields, name))];
}

/** The part of a type that lies on the way to one field. */
function narrowed(type: DataType, [name, ...rest]: readonly string[]): DataType | undefined {
  if (name === undefined) return type;
  const field = type.kind === "struct" ? findNamed(type.fields, name) : undefined;
  const inner = field && narrowed(field.type, rest);
  return field && inner && { kind: "struct", fields: [{ ...field, type: inner }] };
}

/** What is assigned from the source's column or field of the same name. Only that says what type is meant. */
async function assignedPaths(
  session: Session,
  { clauses, upsert, targetAlias, source }: Statement,
  schema: Schema,
  storable: readonly StagedColumn[],
): Promise<(readonly string[])[]> {
  const actions = clauses.map(({ action }) => action);
  if (upsert || actions.some(({ kind }) => kind === "star" || kind === "byName"))
    return storable.map(({ name }) => [name]);
  const assignments = actions.flatMap((action): readonly Assignment[] => {
    if (action.kind !== "byPosition") return action.kind === "assign" ? action.assignments : [];
    return (
      action.columns?.map((name, index) => ({ target: [name], value: action.values?.[index] ?? "NULL" })) ??
      []
    );
  });
  const values = assignments.map(({ value }) => outlineOf(value).replace(/^DEFAULT$/i, "NULL"));
  const spelling = (names: readonly string[]): string => foldName(names.join("\0"));
  return (await parseExpressions(session, values)).flatMap(({ column_names: read = [] }, index) => {
    const names = assignedNames(schema, targetAlias, present(assignments[index]).target);
    return [names, [source?.alias ?? "", ...names]].map(spelling).includes(spelling(read)) ? [names] : [];
  });
}

/** Text has no type to widen to, so its values decide: the narrowest type of the column's family that holds them. */
async function typeForText(
  session: Session,
  staged: StagedSource,
  column: StagedColumn,
  type: DataType,
): Promise<DataType> {
  const whole = `TRY_CAST(split_part(c${staged.columns.indexOf(column)}, '.', 1) AS HUGEINT)`;
  const [row] = await session.rows<{ most: bigint | null }>(
    `SELECT greatest(max(${whole}), ${type.kind === "decimal" ? "" : "-1"} - min(${whole})) AS most FROM ${staged.table}`,
  );
  const most = row?.most ?? 0n;
  if (type.kind === "decimal")
    return { ...type, precision: (most === 0n ? 0 : String(most).length) + type.scale };
  const [kind = "long"] = Object.entries(INTEGER_BITS).find(([, bits]) => most < 2n ** (bits - 1n)) ?? [];
  return { kind: kind as keyof typeof INTEGER_BITS };
}

/** For a column of a primitive `type`. */
async function givenType(
  session: Session,
  staged: StagedSource,
  column: StagedColumn,
  type: DataType,
): Promise<DataType | undefined> {
  if (!column.guess) return nearestPrimitive(column.type);
  const mayOverflow = type.kind === "decimal" || (isInteger(type) && type.kind !== "long");
  return mayOverflow ? typeForText(session, staged, column, type) : undefined;
}

export async function evolve(
  session: Session,
  statement: Statement,
  snapshot: Snapshot,
  staged: StagedSource,
  storable: readonly StagedColumn[],
): Promise<Evolution> {
  // Another type could change what a rule computes.
  const ruled = [...ruledColumns(snapshot)];
  const givenTypes = new Map<string, DataType>();
  let { schema } = snapshot;
  const assigned = (await assignedPaths(session, statement, schema, storable)).flatMap(
    ([name = "", ...nested]) => {
      const column = findNamed(storable, name);
      const own = findNamed(snapshot.schema, name)?.type;
      return column ? [{ name, nested, column, primitive: own && isPrimitive(own) ? own : undefined }] : [];
    },
  );
  const open = [...new Set(assigned.flatMap(({ column, primitive }) => (primitive ? [] : [column])))];
  const openTypes = await tableTypesOf(session, staged, open);
  for (const { name, nested, column, primitive } of assigned) {
    const whole = primitive
      ? await givenType(session, staged, column, primitive)
      : openTypes[open.indexOf(column)];
    const type = whole && narrowed(whole, nested);
    if (!type) continue;
    givenTypes.set(column.name, whole);
    // The numbers inside nested text only look like BIGINT and DOUBLE.
    const mayWiden = !findNamed(ruled, name) && (!column.guess || isPrimitive(type));
    schema = grownFields(
      schema,
      [newField(column.name, type)],
      (from, to) => mayWiden && snapshot.widens(from, to),
    );
  }
  checkNames(schema);
  const differs = pairFields(snapshot.schema, schema).some((change) => !change.before || isRetyped(change));
  return { schema: differs ? schema : undefined, givenTypes };
}
