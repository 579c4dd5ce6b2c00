// Gathers DuckDB's vectors into the buffers of one Arrow array. Most types are laid out alike in both, and are copied whole.
import bindings from "@duckdb/node-bindings";
import type * as Arrow from "apache-arrow";
import { InvalidInputError } from "../../errors.js";
import { ByteWriter } from "../../util/bytes.js";

const MAX_OFFSET = 2 ** 31 - 1;

/** Some values of a vector. */
export interface VectorRange {
  readonly vector: bindings.Vector;
  readonly start: number;
  readonly count: number;
}

/** A byte for each value. Undefined if none is NULL. */
function validityOf({ vector, start, count }: VectorRange): Uint8Array | undefined {
  const bits = bindings.vector_get_validity(vector, 8 * Math.ceil((start + count) / 64)) as Uint8Array | null;
  if (!bits) return undefined;
  const bytes = new Uint8Array(count);
  for (let at = 0; at < count; at++) bytes[at] = ((bits[(start + at) >>> 3] ?? 0) >> ((start + at) & 7)) & 1;
  return bytes.includes(0) ? bytes : undefined;
}

export function packBits(bytes: Uint8Array): Uint8Array {
  const bits = new Uint8Array(8 * Math.ceil(bytes.length / 64));
  for (let at = 0; at < bytes.length; at++)
    if (bytes[at]) bits[at >>> 3] = (bits[at >>> 3] ?? 0) | (1 << (at & 7));
  return bits;
}

/** Where each value ends, after a first zero. */
export class Offsets {
  #ends = new Int32Array(1024);
  #count = 1;

  add(lengths: Uint32Array): void {
    if (this.#count + lengths.length > this.#ends.length) {
      const larger = new Int32Array(2 * (this.#count + lengths.length));
      larger.set(this.#ends);
      this.#ends = larger;
    }
    let end = this.#ends[this.#count - 1] ?? 0;
    for (let at = 0; at < lengths.length; at++) this.#ends[this.#count++] = end += lengths[at] ?? 0;
    if (end > MAX_OFFSET)
      throw new InvalidInputError("LIMIT_EXCEEDED", "A few rows of the result have over 2 GiB in one column");
  }

  get values(): Int32Array {
    return this.#ends.subarray(0, this.#count);
  }
}

/** The buffers and children that a type has beside its validity. */
export interface Content {
  readonly data?: ArrayBufferView;
  readonly valueOffsets?: Int32Array;
  readonly child?: Arrow.Data;
  readonly children?: Arrow.Data[];
}

/** What differs between types. */
export interface Layout {
  readonly type: Arrow.DataType;
  sizeBytes(): number;
  /** Makes room for so many times what it has, which spares the copies of growing. */
  expect?(times: number): void;
  add(range: VectorRange, isValid: Uint8Array | undefined): void;
  content(): Content;
}

export class ColumnBuilder {
  length = 0;
  /** A byte for each value, from the first NULL on. */
  #validity: ByteWriter | undefined;

  constructor(
    private readonly arrow: typeof Arrow,
    readonly layout: Layout,
  ) {}

  add(range: VectorRange): void {
    if (range.count === 0) return;
    const isValid = validityOf(range);
    this.layout.add(range, isValid);
    if (isValid && !this.#validity)
      (this.#validity = new ByteWriter()).append(new Uint8Array(this.length).fill(1));
    this.#validity?.append(isValid ?? new Uint8Array(range.count).fill(1));
    this.length += range.count;
  }

  finish(): Arrow.Data {
    const { layout, length } = this;
    const validity = this.#validity
      ? { nullBitmap: packBits(this.#validity.bytes), nullCount: -1 }
      : { nullCount: 0 };
    return this.arrow.makeData({ type: layout.type, length, ...validity, ...layout.content() } as never);
  }
}
