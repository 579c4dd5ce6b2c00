// Arrow's types and arrays, which are known by their shape, so that any version of its package will do.
import { InvalidInputError, invalidSchema, present } from "../../errors.js";
import { type DataType, newField, type PrimitiveType } from "../../table/schema.js";
import { listType, mapType } from "../shape.js";
import { checkColumnNames } from "../staged.js";

export interface ArrowField {
  readonly name: string;
  readonly type: ArrowType;
  readonly metadata?: ReadonlyMap<string, string>;
}

/** Each type has only those of the properties that its id calls for. */
export interface ArrowType {
  readonly typeId: number;
  readonly children: readonly ArrowField[];
  readonly dictionary: ArrowType;
  readonly bitWidth: number;
  readonly byteWidth: number;
  readonly isSigned: boolean;
  readonly precision: number;
  readonly scale: number;
  readonly unit: number;
  readonly timezone?: string | null;
  readonly listSize: number;
  toString(): string;
}

export type Numbers = ArrayBufferView & ArrayLike<number | bigint>;

/** One array. Its buffers start at its first value, but for bitmaps, which start `offset` bits earlier. */
export interface ArrowData {
  readonly type: ArrowType;
  readonly length: number;
  readonly offset: number;
  readonly nullCount: number;
  readonly nullBitmap: Uint8Array;
  readonly values: Numbers;
  readonly valueOffsets: Numbers;
  readonly variadicBuffers: readonly Uint8Array[];
  readonly children: readonly ArrowData[];
  readonly dictionary: { readonly data: readonly ArrowData[] };
}

/** The ids of the Arrow format. */
export const Id = {
  dictionary: -1,
  null: 1,
  int: 2,
  float: 3,
  binary: 4,
  utf8: 5,
  bool: 6,
  decimal: 7,
  date: 8,
  time: 9,
  timestamp: 10,
  list: 12,
  struct: 13,
  fixedBinary: 15,
  fixedList: 16,
  map: 17,
  largeBinary: 19,
  largeUtf8: 20,
  largeList: 21,
  binaryView: 23,
  utf8View: 24,
} as const;
export const NANOSECOND = 3;
const DOUBLE_PRECISION = 2;
const MAX_DIGITS = 38;
const UUID_BYTES = 16;
/** Their stored values are what they mean. A period of pandas, for one, is stored as its number. */
const PLAIN_EXTENSIONS = ["arrow.json", "geoarrow.wkb", "geoarrow.wkt"];

function primitiveOf(type: ArrowType): PrimitiveType | undefined {
  switch (type.typeId) {
    case Id.null:
    case Id.utf8:
    case Id.largeUtf8:
    case Id.utf8View:
      return { kind: "string" };
    case Id.binary:
    case Id.largeBinary:
    case Id.binaryView:
    case Id.fixedBinary:
      return { kind: "binary" };
    case Id.bool:
      return { kind: "boolean" };
    case Id.int: {
      const bits = type.bitWidth * (type.isSigned ? 1 : 2);
      const kind = (["byte", "short", "int", "long"] as const)[Math.log2(bits / 8)];
      return kind ? { kind } : { kind: "decimal", precision: 20, scale: 0 };
    }
    case Id.float:
      return { kind: type.precision === DOUBLE_PRECISION ? "double" : "float" };
    case Id.decimal: {
      const { scale } = type;
      const precision = Math.min(type.precision, MAX_DIGITS);
      return scale >= 0 && scale <= precision ? { kind: "decimal", precision, scale } : undefined;
    }
    case Id.date:
      return { kind: "date" };
    case Id.time:
      return { kind: "time" };
    case Id.timestamp:
      return { kind: `timestamp${type.timezone ? "tz" : ""}${type.unit === NANOSECOND ? "_ns" : ""}` };
    default:
      return undefined;
  }
}

/** The format lets a field have none. */
export function nameOf({ name }: { readonly name: string | null }): string {
  if (name) return name;
  throw invalidSchema("A column or field of the Arrow source has no name");
}

export function isArrowNull({ type }: ArrowField): boolean {
  return type.typeId === Id.null;
}

export function nulls(length: number): ArrowData {
  return { type: { typeId: Id.null }, length, nullCount: length } as ArrowData;
}

export function typeOfArrow({ type, metadata }: Omit<ArrowField, "name">, column: string): DataType {
  const typeOf = (child: ArrowField | undefined): DataType => typeOfArrow(present(child), column);
  const extension = metadata?.get("ARROW:extension:name");
  if (type.byteWidth === UUID_BYTES && extension === "arrow.uuid") return { kind: "uuid" };
  if (extension !== undefined && !PLAIN_EXTENSIONS.includes(extension))
    throw invalidSchema(
      `Column "${column}" has the Arrow extension type ${extension}, which no table can hold. Convert it first`,
    );
  switch (type.typeId) {
    case Id.dictionary:
      return typeOfArrow({ type: type.dictionary }, column);
    case Id.list:
    case Id.largeList:
    case Id.fixedList:
      return listType(typeOf(type.children[0]));
    case Id.struct:
      if (type.children.length === 0)
        throw invalidSchema(`Column "${column}" has a struct without fields, which no table can hold`);
      checkColumnNames(type.children.map(nameOf), `A struct in "${column}"`);
      return { kind: "struct", fields: type.children.map((child) => newField(nameOf(child), typeOf(child))) };
    case Id.map: {
      const [key, value] = present(type.children[0]).type.children;
      return mapType(typeOf(key), typeOf(value));
    }
    default: {
      const primitive = primitiveOf(type);
      if (primitive) return primitive;
      throw invalidSchema(
        `Column "${column}" has the Arrow type ${type.toString()}, which no table can hold`,
      );
    }
  }
}

export function pastTheEnd(): InvalidInputError {
  return new InvalidInputError("INVALID_SOURCE", "The Arrow source points past the end of one of its arrays");
}

export function isBitSet(bits: Uint8Array, at: number): boolean {
  return (((bits[at >>> 3] ?? 0) >> (at & 7)) & 1) === 1;
}
