// The values of a variant that JSON has no type for: dates, times, bytes and UUIDs. In its text they are strings.
import { encodeVariant, type Variant, type VariantPath } from "./variant-encoding.js";

const [PRIMITIVE, OBJECT, ARRAY] = [0, 2, 3];
const BINARY = 15;
/** By Parquet's id of the type. */
const TYPED_BYTES: Readonly<Record<number, number>> = { 11: 4, 12: 8, 13: 8, 17: 8, 18: 8, 19: 8, 20: 16 };

function nameOf(metadata: Buffer, id: number): string {
  const width = (metadata.readUInt8(0) >> 6) + 1;
  const numberAt = (place: number): number => metadata.readUIntLE(1 + place * width, width);
  const start = 1 + (numberAt(0) + 2) * width;
  return metadata.toString("utf8", start + numberAt(id + 1), start + numberAt(id + 2));
}

/** Each with its bytes. */
export function* typedValues(
  { metadata, value }: Variant,
  at = 0,
  path: VariantPath = [],
): Generator<[VariantPath, Buffer]> {
  const [kind, header] = [value.readUInt8(at) & 3, value.readUInt8(at) >> 2];
  if (kind === PRIMITIVE) {
    const length = header === BINARY ? 4 + value.readUInt32LE(at + 1) : TYPED_BYTES[header];
    if (length !== undefined) yield [path, value.subarray(at, at + 1 + length)];
  }
  if (kind !== OBJECT && kind !== ARRAY) return;
  const countBytes = header & (kind === OBJECT ? 16 : 4) ? 4 : 1;
  const [offsetBytes, idBytes] = [(header & 3) + 1, kind === OBJECT ? ((header >> 2) & 3) + 1 : 0];
  const count = value.readUIntLE(at + 1, countBytes);
  const ids = at + 1 + countBytes;
  const offsets = ids + count * idBytes;
  const values = offsets + (count + 1) * offsetBytes;
  for (let place = 0; place < count; place++) {
    const step = kind === OBJECT ? nameOf(metadata, value.readUIntLE(ids + place * idBytes, idBytes)) : place;
    const own = values + value.readUIntLE(offsets + place * offsetBytes, offsetBytes);
    yield* typedValues({ metadata, value }, own, [...path, step]);
  }
}

function valueAt(json: unknown, path: VariantPath): unknown {
  return path.reduce((inner, step) => (inner as Record<string, unknown> | null | undefined)?.[step], json);
}

/**
 * A variant from a change to the old one's text. A typed value keeps its type if it has its text and its place.
 * Undefined if its text turns up in another place, since it may have been moved there.
 */
export function reviseVariant(json: string, old: Variant, oldJson: string): Variant | undefined {
  const typed = [...typedValues(old)];
  if (typed.length === 0) return encodeVariant(json);
  const before: unknown = JSON.parse(oldJson);
  const bytes = new Map(typed.map(([path, own]) => [JSON.stringify(path), own]));
  const texts = new Set(typed.map(([path]) => valueAt(before, path)));
  const moved: string[] = [];
  const revised = encodeVariant(json, (text, path) => {
    if (valueAt(before, path) === text) return bytes.get(JSON.stringify(path));
    if (texts.has(text)) moved.push(text);
    return undefined;
  });
  return moved.length > 0 ? undefined : revised;
}
