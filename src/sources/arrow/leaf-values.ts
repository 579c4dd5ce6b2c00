// Some values of a flat Arrow array, in the bytes that a scratch file has for their table type.
import { isAscii, isUtf8 } from "node:buffer";
import { InvalidInputError } from "../../errors.js";
import { lengthsPrefix, NARROW_DIGITS, WIDE_BYTES } from "../../parquet/scratch-file.js";
import type { PrimitiveType } from "../../table/schema.js";
import { copyBytes, joinStrings, totalBytes } from "../../util/byte-strings.js";
import { type ArrowData, Id, isBitSet, NANOSECOND, type Numbers, pastTheEnd } from "./types.js";

const VIEW_BYTES = 16;
const INLINED_BYTES = 12;
const MAX_PAGE_BYTES = 2 ** 30;
const MS_PER_DAY = 86_400_000n;
const HALF_PRECISION = 0;

function bytesOf({ buffer, byteOffset, byteLength }: ArrayBufferView): Uint8Array {
  return new Uint8Array(buffer, byteOffset, byteLength);
}

function unfit(column: string, what: string): InvalidInputError {
  return new InvalidInputError("BAD_CAST", `Column "${column}" of the Arrow source has ${what}`);
}

function areInRow(places: Int32Array): boolean {
  const first = places[0] ?? 0;
  for (let at = 1; at < places.length; at++) if (places[at] !== first + at) return false;
  return true;
}

/** Values of so many bytes each. If they lie in a row, nothing is copied. */
function picked(values: Numbers, width: number, places: Int32Array): Uint8Array {
  const [bytes, first] = [bytesOf(values), places[0] ?? 0];
  if (areInRow(places)) return bytes.subarray(first * width, (first + places.length) * width);
  const into = new Uint8Array(width * places.length);
  for (let at = 0; at < places.length; at++)
    copyBytes(bytes, width * (places[at] ?? 0), width, into, width * at);
  return into;
}

function mapped<T extends number | bigint>(
  into: ArrayBufferView & Record<number, T>,
  values: Numbers,
  places: Int32Array,
  convert: (value: number | bigint) => T,
): Uint8Array {
  for (let at = 0; at < places.length; at++) into[at] = convert(values[places[at] ?? 0] ?? 0);
  return bytesOf(into);
}

function bits({ values, offset }: ArrowData, places: Int32Array): Uint8Array {
  const [from, into] = [bytesOf(values), new Uint8Array(Math.ceil(places.length / 8))];
  for (let at = 0; at < places.length; at++)
    if (isBitSet(from, offset + (places[at] ?? 0))) into[at >>> 3] = (into[at >>> 3] ?? 0) | (1 << (at & 7));
  return into;
}

function fromHalf(half: number): number {
  const [exponent, fraction] = [(half >> 10) & 0x1f, (half & 0x3ff) / 0x400];
  const size =
    exponent === 0x1f
      ? fraction
        ? NaN
        : Infinity
      : exponent
        ? 2 ** (exponent - 15) * (1 + fraction)
        : 2 ** -14 * fraction;
  return half & 0x8000 ? -size : size;
}

function joined(lengths: Uint32Array, column: string): Uint8Array {
  const total = totalBytes(lengths);
  if (total <= MAX_PAGE_BYTES) return Buffer.allocUnsafe(total);
  throw new InvalidInputError(
    "LIMIT_EXCEEDED",
    `Column "${column}" of the Arrow source has over 1 GiB in a few rows. Give smaller batches`,
  );
}

function viewedStrings(
  { values, variadicBuffers }: ArrowData,
  places: Int32Array,
  column: string,
): [Uint32Array, Uint8Array] {
  const [bytes, views] = [bytesOf(values), new DataView(values.buffer, values.byteOffset, values.byteLength)];
  const lengths = Uint32Array.from(places, (place) => views.getUint32(VIEW_BYTES * place, true));
  const into = joined(lengths, column);
  for (let index = 0, at = 0; index < places.length; at += lengths[index++] ?? 0) {
    const [view, length] = [VIEW_BYTES * (places[index] ?? 0), lengths[index] ?? 0];
    const from = length > INLINED_BYTES ? variadicBuffers[views.getInt32(view + 8, true)] : bytes;
    const start = length > INLINED_BYTES ? views.getUint32(view + 12, true) : view + 4;
    if (!from || start + length > from.length) throw pastTheEnd();
    copyBytes(from, start, length, into, at);
  }
  return [lengths, into];
}

/** Strings that lie in a row already, as most do, need no copy. Undefined for others. */
function stringsInRow(
  { values, valueOffsets }: ArrowData,
  places: Int32Array,
): [Uint32Array, Uint8Array] | undefined {
  const first = places[0] ?? 0;
  if (!(valueOffsets instanceof Int32Array) || !areInRow(places)) return undefined;
  const [lengths, start] = [new Uint32Array(places.length), valueOffsets[first] ?? -1];
  let end = start;
  for (let at = 0; at < lengths.length; at++) {
    const next = valueOffsets[first + at + 1] ?? -1;
    if (next < end) throw pastTheEnd();
    lengths[at] = next - end;
    end = next;
  }
  if (start < 0 || end > values.byteLength) throw pastTheEnd();
  return end - start > MAX_PAGE_BYTES ? undefined : [lengths, bytesOf(values).subarray(start, end)];
}

function listedStrings(
  { type, values, valueOffsets }: ArrowData,
  places: Int32Array,
  column: string,
): [Uint32Array, Uint8Array] {
  const [starts, lengths] = [new Uint32Array(places.length), new Uint32Array(places.length)];
  const width = type.typeId === Id.fixedBinary ? type.byteWidth : undefined;
  for (let at = 0; at < places.length; at++) {
    const place = places[at] ?? 0;
    const start = width === undefined ? Number(valueOffsets[place]) : place * width;
    const end = width === undefined ? Number(valueOffsets[place + 1]) : start + width;
    if (!(start >= 0 && start <= end && end <= values.byteLength && end < 2 ** 32)) throw pastTheEnd();
    starts[at] = start;
    lengths[at] = end - start;
  }
  const into = joined(lengths, column);
  joinStrings({ bytes: bytesOf(values), starts, lengths }, into);
  return [lengths, into];
}

/** Each alone: the whole may be UTF-8 though a character is cut between two of them. */
function areUtf8(lengths: Uint32Array, bytes: Uint8Array): boolean {
  if (isAscii(bytes)) return true;
  for (let index = 0, at = 0; index < lengths.length; at += lengths[index++] ?? 0)
    if (((bytes[at] ?? 0) & 0xc0) === 0x80) return false;
  return isUtf8(bytes);
}

function strings(data: ArrowData, isText: boolean, places: Int32Array, column: string): Uint8Array[] {
  const isViewed = data.type.typeId === Id.utf8View || data.type.typeId === Id.binaryView;
  const [lengths, bytes] = isViewed
    ? viewedStrings(data, places, column)
    : (stringsInRow(data, places) ?? listedStrings(data, places, column));
  if (isText && !areUtf8(lengths, bytes))
    throw new InvalidInputError(
      "INVALID_SOURCE",
      `A string in column "${column}" of the Arrow source is not UTF-8`,
    );
  return [...lengthsPrefix(lengths), bytes];
}

/** DuckDB would keep a value that has more digits than its type. */
function decimals(
  { type, values }: ArrowData,
  precision: number,
  places: Int32Array,
  column: string,
): Uint8Array {
  const [words, each] = [
    new Int32Array(values.buffer, values.byteOffset, values.byteLength >>> 2),
    type.bitWidth / 32,
  ];
  const isSigned = type.typeId === Id.decimal;
  const width = precision > NARROW_DIGITS ? WIDE_BYTES : 8;
  const into = new DataView(new ArrayBuffer(width * places.length));
  const isNarrow = width === 8 && each === 4;
  const [nearLimit, limit] = [0.999 * 10 ** precision, 10n ** BigInt(precision)];
  for (let at = 0; at < places.length; at++) {
    const first = each * (places[at] ?? 0);
    const sign = isSigned && (words[first + each - 1] ?? 0) < 0 ? -1 : 0;
    const low = words[first] ?? 0;
    // Most fit one word, with the others all sign.
    if (
      isNarrow &&
      low >> 31 === sign &&
      words[first + 1] === sign &&
      words[first + 2] === sign &&
      words[first + 3] === sign &&
      Math.abs(low) < nearLimit
    ) {
      into.setInt32(8 * at, low, true);
      into.setInt32(8 * at + 4, sign, true);
      continue;
    }
    // Of the complement, for a negative one, so that no digits cancel out.
    let size = 0;
    for (let word = each - 1; word >= 0; word--)
      size = size * 2 ** 32 + (((words[first + word] ?? 0) ^ sign) >>> 0);
    if (size - sign >= nearLimit) {
      const exact = words
        .subarray(first, first + each)
        .reduceRight((all, word) => (all << 32n) | BigInt((word ^ sign) >>> 0), 0n);
      if (exact - BigInt(sign) >= limit) throw unfit(column, `a decimal of more than ${precision} digits`);
    }
    for (let word = 0; 4 * word < width; word++) {
      const value = word < each ? (words[first + word] ?? 0) : sign;
      if (width === WIDE_BYTES) into.setInt32(width * (at + 1) - 4 * (word + 1), value);
      else into.setInt32(width * at + 4 * word, value, true);
    }
  }
  return bytesOf(into);
}

function moments(
  { type, values }: ArrowData,
  kind: PrimitiveType["kind"],
  places: Int32Array,
  column: string,
): Uint8Array {
  const whole = (value: number | bigint, unit: bigint, what: string): bigint => {
    if (BigInt(value) % unit !== 0n) throw unfit(column, what);
    return BigInt(value) / unit;
  };
  const within = (value: bigint, width: number): bigint => {
    if (BigInt.asIntN(width, value) !== value) throw unfit(column, `a ${kind} that is out of range`);
    return value;
  };
  if (kind === "date")
    return type.unit === 0
      ? picked(values, 4, places)
      : mapped(new Int32Array(places.length), values, places, (ms) =>
          Number(within(whole(ms, MS_PER_DAY, "a date with a time of day"), 32)),
        );
  if (type.unit === NANOSECOND - 1 || kind.endsWith("_ns")) return picked(values, 8, places);
  const factor = 1000n ** BigInt(Math.max(0, NANOSECOND - 1 - type.unit));
  return mapped(new BigInt64Array(places.length), values, places, (value) =>
    type.unit === NANOSECOND
      ? whole(value, 1000n, "a time that is finer than microseconds")
      : within(BigInt(value) * factor, 64),
  );
}

function valueBits({ typeId, bitWidth, byteWidth, precision, unit }: ArrowData["type"]): number {
  if (typeId === Id.utf8View || typeId === Id.binaryView) return 8 * VIEW_BYTES;
  if (typeId === Id.fixedBinary) return 8 * byteWidth;
  if (typeId === Id.float) return 16 << precision;
  if (typeId === Id.date || typeId === Id.timestamp) return typeId === Id.date && unit === 0 ? 32 : 64;
  if (typeId === Id.bool) return 1;
  return typeId === Id.int || typeId === Id.decimal || typeId === Id.time ? bitWidth : 0;
}

export function leafValues(
  data: ArrowData,
  type: PrimitiveType,
  places: Int32Array,
  column: string,
): Uint8Array[] {
  const { kind } = type;
  if (places.length === 0)
    return kind === "string" || kind === "binary" ? lengthsPrefix(new Uint32Array()) : [];
  const { values, length, offset } = data;
  const own = valueBits(data.type);
  if (8 * values.byteLength < own * (length + (own === 1 ? offset : 0))) throw pastTheEnd();
  switch (type.kind) {
    case "string":
    case "binary":
      return strings(data, kind === "string", places, column);
    case "boolean":
      return [bits(data, places)];
    case "byte":
    case "short":
    case "int":
      return [
        own === 32
          ? picked(values, 4, places)
          : mapped(new Int32Array(places.length), values, places, Number),
      ];
    case "long":
      return [
        own === 64
          ? picked(values, 8, places)
          : mapped(new BigInt64Array(places.length), values, places, BigInt),
      ];
    case "float":
    case "double":
    case "uuid":
      return kind === "float" && data.type.precision === HALF_PRECISION
        ? [mapped(new Float32Array(places.length), values, places, (half) => fromHalf(Number(half)))]
        : [picked(values, own / 8, places)];
    case "decimal":
      return [decimals(data, type.precision, places, column)];
    default:
      return [moments(data, kind, places, column)];
  }
}
