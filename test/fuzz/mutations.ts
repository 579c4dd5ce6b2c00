import fc from "fast-check";

// Lengths and counts that ask for more than there is, as varints, fixed-width numbers and JSON.
const HUGE = [
  Buffer.from("feffffffffffffff7f", "hex"),
  Buffer.from("7fffffff", "hex"),
  Buffer.from("ffffffff", "hex"),
  Buffer.from("9".repeat(30)),
  Buffer.from("[".repeat(50_000)),
];

const ODD_VALUES = ["null", "true", "-1", "1.5", "1e30", "9".repeat(19), '""', '"x"', "[]", "[null]", "{}"];
const JSON_KEY = /(\\*)"[\w.-]+\1":/g;

export const mutation = fc.record({
  place: fc.nat(1_000_000),
  kind: fc.constantFrom("flip", "overwrite", "insert", "drop", "repeat", "cut", "retype", "retype", "retype"),
  length: fc.integer({ min: 1, max: 40 }),
  filler: fc.oneof(fc.constantFrom(...HUGE), fc.uint8Array({ minLength: 1, maxLength: 8 })),
});

/** Gives a JSON member another value and leaves the text valid, so that the damage gets past the parser. */
function retyped(bytes: Buffer, { place, length }) {
  const text = bytes.toString("latin1");
  const keys = text.startsWith("{") ? [...text.matchAll(JSON_KEY)] : [];
  if (keys.length === 0) return undefined;
  const { 0: key, 1: escape, index } = keys[place % keys.length];
  const member = `${ODD_VALUES[length % ODD_VALUES.length]},"former":`.replaceAll('"', `${escape}"`);
  return Buffer.from(text.slice(0, index) + key + member + text.slice(index + key.length), "latin1");
}

export function mutate(bytes: Buffer, { place, kind, length, filler }) {
  if (kind === "retype")
    return retyped(bytes, { place, length }) ?? mutate(bytes, { place, kind: "flip", length, filler });
  // Most of an Avro file is its schema and most of a Parquet file its pages, so every other place is near the end.
  const at = bytes.length - 1 - ((place >> 1) % (place % 2 ? bytes.length : Math.min(bytes.length, 400)));
  const [insertion, skipped] = {
    flip: [Buffer.of(bytes[at] ^ (1 << (length % 8))), 1],
    overwrite: [filler, filler.length],
    insert: [filler, 0],
    drop: [Buffer.of(), length],
    repeat: [bytes.subarray(at, at + length), 0],
    cut: [Buffer.of(), bytes.length],
  }[kind];
  return Buffer.concat([bytes.subarray(0, at), insertion, bytes.subarray(at + skipped)]);
}
