// Thrift's compact protocol, one level at a time. What is not opened keeps its bytes, also where we do not know it.
import { ByteReader, MAX_VARINT_BYTES, putVarint } from "../util/bytes.js";
import { sum } from "../util/collections.js";

const [TRUE, FALSE, BYTE, I16, I32, I64, DOUBLE, BINARY, LIST, SET, MAP, STRUCT, UUID] = [
  1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13,
];
const STOP = 0;
/** In a list's header, it says that the length follows. A field's header has no room for a larger step of ids. */
const FULL_NIBBLE = 15;

export interface ThriftValue {
  readonly type: number;
  readonly bytes: Uint8Array;
}

/** By field id. */
export type ThriftFields = ReadonlyMap<number, ThriftValue>;

const zigzag = (value: number): number => (value < 0 ? -2 * value - 1 : 2 * value);
const fromZigzag = (value: number): number => (value % 2 === 0 ? value / 2 : -(value + 1) / 2);

function listHeader(reader: ByteReader): { type: number; length: number } {
  const header = reader.byte();
  return { type: header & 0x0f, length: header >> 4 === FULL_NIBBLE ? reader.varint() : header >> 4 };
}

/** A boolean field has its value in its header, but a boolean item takes a byte. */
function skipItem(reader: ByteReader, type: number): void {
  skipValue(reader, type === TRUE || type === FALSE ? BYTE : type);
}

function skipValue(reader: ByteReader, type: number): void {
  if (type === I16 || type === I32 || type === I64) {
    reader.varint();
  } else if (type === BINARY) {
    reader.skip(reader.varint());
  } else if (type === STRUCT) {
    for (let header; (header = reader.byte()) !== STOP;) {
      if (header >> 4 === 0) reader.varint();
      skipValue(reader, header & 0x0f);
    }
  } else if (type === LIST || type === SET) {
    const header = listHeader(reader);
    for (let left = header.length; left > 0; left--) skipItem(reader, header.type);
  } else if (type === MAP) {
    const length = reader.varint();
    const types = length > 0 ? reader.byte() : 0;
    for (let left = 2 * length; left > 0; left--)
      skipItem(reader, left % 2 === 0 ? types >> 4 : types & 0x0f);
  } else if (type === BYTE || type === DOUBLE || type === UUID) {
    reader.skip(type === BYTE ? 1 : type === DOUBLE ? 8 : 16);
  } else if (type !== TRUE && type !== FALSE) {
    throw new Error(`it has the unknown Thrift type ${type}`);
  }
}

function taken(reader: ByteReader, type: number, skip: typeof skipValue): ThriftValue {
  const start = reader.offset;
  skip(reader, type);
  return { type, bytes: reader.bytes.subarray(start, reader.offset) };
}

/** Reads a struct, and leaves the reader at its end. */
export function readFields(reader: ByteReader): Map<number, ThriftValue> {
  const fields = new Map<number, ThriftValue>();
  for (let header, id = 0; (header = reader.byte()) !== STOP;) {
    id = header >> 4 === 0 ? fromZigzag(reader.varint()) : id + (header >> 4);
    fields.set(id, taken(reader, header & 0x0f, skipValue));
  }
  return fields;
}

/** Of the struct with which the bytes start. */
export function fieldsOf(bytes: Uint8Array): Map<number, ThriftValue> {
  return readFields(new ByteReader(bytes));
}

export function required(fields: ThriftFields, id: number): ThriftValue {
  const value = fields.get(id);
  if (!value) throw new Error("a structure lacks a field that it must have");
  return value;
}

export function numberOf({ bytes }: ThriftValue): number {
  return fromZigzag(new ByteReader(bytes).varint());
}

export function bytesIn({ bytes }: ThriftValue): Uint8Array {
  return bytes.subarray(bytes.length - new ByteReader(bytes).varint());
}

export function itemsOf({ bytes }: ThriftValue): ThriftValue[] {
  const reader = new ByteReader(bytes);
  const { type, length } = listHeader(reader);
  const items: ThriftValue[] = [];
  while (items.length < length) items.push(taken(reader, type, skipItem));
  return items;
}

function varint(value: number): Uint8Array {
  const bytes = Buffer.allocUnsafe(MAX_VARINT_BYTES);
  return bytes.subarray(0, putVarint(bytes, 0, value));
}

export const i8 = (value: number): ThriftValue => ({ type: BYTE, bytes: Uint8Array.of(value) });
export const i16 = (value: number): ThriftValue => ({ type: I16, bytes: varint(zigzag(value)) });
export const i32 = (value: number): ThriftValue => ({ type: I32, bytes: varint(zigzag(value)) });
export const i64 = (value: number): ThriftValue => ({ type: I64, bytes: varint(zigzag(value)) });

export const TRUE_FIELD: ThriftValue = { type: TRUE, bytes: new Uint8Array() };

export const FALSE_FIELD: ThriftValue = { type: FALSE, bytes: new Uint8Array() };

export function binary(value: string | Uint8Array): ThriftValue {
  const bytes = typeof value === "string" ? Buffer.from(value) : value;
  return { type: BINARY, bytes: Buffer.concat([varint(bytes.length), bytes]) };
}

export const SHORTEST_FILLER_BYTES = 4;

/** A binary value that takes so many bytes in all. Its length always has four, or some totals could not be met. */
export function filler(totalBytes: number): ThriftValue {
  const [bytes, length] = [Buffer.alloc(totalBytes), totalBytes - SHORTEST_FILLER_BYTES];
  bytes.set([length | 0x80, (length >> 7) | 0x80, (length >> 14) | 0x80, length >> 21]);
  return { type: BINARY, bytes };
}

/** A field without a value is left out. */
export type FieldChanges = Readonly<Record<number, ThriftValue | undefined>>;

export function struct(changes: FieldChanges, base: ThriftFields = new Map()): ThriftValue {
  const fields = new Map<number, ThriftValue | undefined>(base);
  for (const id in changes) fields.set(Number(id), changes[id]);
  const ids = [...fields.keys()].sort((a, b) => a - b);
  const bytes = Buffer.allocUnsafe(1 + sum(fields.values(), (value) => 4 + (value?.bytes.length ?? 0)));
  let [at, previous] = [0, 0];
  for (const id of ids) {
    const value = fields.get(id);
    if (!value) continue;
    const isNear = id > previous && id - previous <= FULL_NIBBLE;
    bytes[at++] = isNear ? ((id - previous) << 4) | value.type : value.type;
    if (!isNear) at = putVarint(bytes, at, zigzag(id));
    bytes.set(value.bytes, at);
    at += value.bytes.length;
    previous = id;
  }
  bytes[at++] = STOP;
  return { type: STRUCT, bytes: bytes.subarray(0, at) };
}

export function withFields({ bytes }: ThriftValue, changes: FieldChanges): ThriftValue {
  return struct(changes, fieldsOf(bytes));
}

/** An empty one is a list of structs. */
export function list(items: readonly ThriftValue[]): ThriftValue {
  const header = Uint8Array.of((Math.min(items.length, FULL_NIBBLE) << 4) | (items[0]?.type ?? STRUCT));
  const length = items.length >= FULL_NIBBLE ? [varint(items.length)] : [];
  return { type: LIST, bytes: Buffer.concat([header, ...length, ...items.map(({ bytes }) => bytes)]) };
}
