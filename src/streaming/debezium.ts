// Turns Debezium's change events into rows.
import { isJsonObject } from "../table/json.js";
import { type Field, fillsItself, findNamed, newField, type Schema } from "../table/schema.js";
import { type ConnectSchema, connectType, connectValue, plainValue } from "./connect-values.js";
import { badEvent, objectOf, valueAt } from "./events.js";

/** The field of a row that says whether it deletes its key. */
export const DELETES = "_lakemerge_deletes";

const PLACEHOLDER = "__debezium_unavailable_value";
const PLACEHOLDER_BYTES = Buffer.from(PLACEHOLDER);
const PLACEHOLDERS = new Set([
  PLACEHOLDER,
  PLACEHOLDER_BYTES.toString("base64"),
  PLACEHOLDER_BYTES.toString("hex"),
]);

export interface DecodedRow {
  readonly row: Record<string, unknown>;
  /** The fields that are left out, so as to keep their values. */
  readonly unavailable: readonly string[];
  /** Those that the event's schema has, and the table lacks. */
  readonly newColumns: () => Field[];
}

export interface Decoding {
  readonly schema: Schema;
  /** By column: a path in the envelope, such as `source.lsn`. */
  readonly envelopeColumns: Readonly<Record<string, string>>;
  /** The column that the write sets by itself. */
  readonly softDelete: string | undefined;
}

/** PostgreSQL leaves out a large value that an update did not change. Debezium spells that in the column's own type. */
function isUnavailable(value: unknown): boolean {
  if (typeof value === "string") return PLACEHOLDERS.has(value);
  if (!Array.isArray(value)) return isJsonObject(value) && value[PLACEHOLDER] === PLACEHOLDER;
  if (value.length === 1) return isUnavailable(value[0]);
  return (
    value.length === PLACEHOLDER_BYTES.length &&
    PLACEHOLDER_BYTES.every((byte, index) => value[index] === byte)
  );
}

/** Without its schema, base64 could pass for digits, or for the bytes themselves. */
function checkPlain(value: unknown, column: Field | undefined): void {
  const { type } = column ?? {};
  const mayBeBase64 = typeof value === "string" && /^([A-Za-z\d+/=]{4})+$/.test(value);
  if (!mayBeBase64 || !(type?.kind === "binary" || (type?.kind === "decimal" && type.scale > 0))) return;
  throw badEvent(
    `Its field "${column?.name ?? ""}" may be in base64, which only a schema can tell. Set schemas.enable=true`,
  );
}

/** From a record of kcat or the like, to the converter's `{ schema, payload }`, to the envelope. */
function unwrapped(event: object): {
  envelope: Record<string, unknown> | undefined;
  schema: ConnectSchema | undefined;
} {
  let [outer, schema] = [
    event as Record<string, unknown> | undefined,
    undefined as ConnectSchema | undefined,
  ];
  for (let depth = 0; outer && !("op" in outer) && depth < 3; depth++) {
    if (isJsonObject(outer.schema)) schema = outer.schema;
    const field = ["payload", "value"].find((name) => outer && name in outer);
    if (field === undefined) break;
    outer = objectOf(outer[field]) as Record<string, unknown> | undefined;
  }
  return { envelope: outer, schema };
}

/** Undefined for an event that changes no row: a tombstone or a message. */
export function decodeDebezium(
  event: object,
  { schema, envelopeColumns, softDelete }: Decoding,
): DecodedRow | undefined {
  const { envelope, schema: described } = unwrapped(event);
  if (!envelope || envelope.op === "m") return undefined;
  if (envelope.op === "t") throw badEvent("It truncates the table, which a stream does not do");
  if (!["c", "r", "u", "d"].includes(envelope.op as string))
    throw badEvent('It is no Debezium envelope, whose "op" is c, r, u or d');
  const side = envelope.op === "d" ? "before" : "after";
  const image = envelope[side];
  if (!isJsonObject(image)) throw badEvent(`It has no "${side}" row`);
  const fields = new Map(
    described?.fields?.find(({ field }) => field === side)?.fields?.map((own) => [own.field, own]),
  );
  const given = Object.entries(image).map(([name, value]) => ({ name, value }));
  const available = given.filter(({ value }) => !isUnavailable(value));
  const values = available.map(({ name, value }): [string, unknown] => {
    const own = fields.get(name);
    if (!own && side === "after") checkPlain(value, findNamed(schema, name));
    return [name, own ? connectValue(value, own, name) : plainValue(value)];
  });
  const extras = Object.entries(envelopeColumns).map(([name, path]) => {
    const value = valueAt(envelope, path);
    if (value === undefined) throw badEvent(`Its envelope has no "${path}"`);
    return { name, value: plainValue(value) };
  });
  // So that a row means the same in a batch that is partial as in one that is not.
  const absent = schema.filter(
    (column) =>
      !fillsItself(column) &&
      column.name !== softDelete &&
      !findNamed(given, column.name) &&
      !findNamed(extras, column.name),
  );
  return {
    row: Object.fromEntries<unknown>([
      ...values,
      ...extras.map(({ name, value }): [string, unknown] => [name, value]),
      ...absent.map(({ name }): [string, unknown] => [name, null]),
      [DELETES, side === "before"],
    ]),
    unavailable: given.filter(({ value }) => isUnavailable(value)).map(({ name }) => name),
    newColumns: () =>
      [...fields].flatMap(([name = "", own]) =>
        findNamed(schema, name) ? [] : [newField(name, connectType(own))],
      ),
  };
}
