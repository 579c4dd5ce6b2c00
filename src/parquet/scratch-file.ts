// A Parquet file that only carries columns to DuckDB: no compression, no statistics, and values that are encoded already.
import { present } from "../errors.js";
import { onDisk } from "../storage/local.js";
import { childrenOf, type DataType, isPrimitive, type PrimitiveType } from "../table/schema.js";
import { ByteWriter } from "../util/bytes.js";
import { sum } from "../util/collections.js";
import type { Levels } from "./chunks.js";
import type { FileOutput } from "./file-output.js";
import { asFooter } from "./footer-patch.js";
import {
  BYTE_ARRAY,
  CHUNK,
  COLUMN,
  DATA_PAGE,
  DATA_PAGE_V1,
  ELEMENT,
  FILE,
  FIXED_LEN_BYTE_ARRAY,
  MAGIC,
  PAGE,
  PLAIN,
  REPETITIONS,
  RLE,
  ROW_GROUP,
  UNCOMPRESSED,
} from "./format.js";
import { encodeLevels } from "./levels.js";
import {
  binary,
  FALSE_FIELD,
  type FieldChanges,
  i32,
  i64,
  list,
  struct,
  type ThriftValue,
  TRUE_FIELD,
} from "./thrift.js";

const [BOOLEAN, INT32, INT64, FLOAT, DOUBLE] = [0, 1, 2, 4, 5];
const DELTA_LENGTH_BYTE_ARRAY = 6;
const CONVERTED = { string: 0, map: 1, list: 3, decimal: 5, date: 6, byte: 15, short: 16 } as const;
const [CONVERTED_TYPE, SCALE, PRECISION] = [6, 7, 8];
const [TIME, TIMESTAMP, UUID, MICROS, NANOS] = [7, 8, 14, 2, 3];
const GROUP_ROWS = 122_880;
const GROUP_BYTES = 2 ** 26;

/** Up to here a decimal is an INT64, and above it 16 bytes. */
export const NARROW_DIGITS = 18;
export const WIDE_BYTES = 16;

/** Values of one leaf. Text and binary ones are `lengthsPrefix` and their bytes, and all others plain. */
export interface LeafPage {
  readonly definitions: Uint16Array;
  /** Absent outside lists and maps. */
  readonly repetitions: Uint16Array | undefined;
  readonly values: readonly Uint8Array[];
}

export interface ScratchTarget {
  readonly path: string;
  readonly output: FileOutput;
}

interface ScratchLeaf extends Levels {
  readonly physical: number;
  readonly path: readonly string[];
  pieces: Uint8Array[];
  /** They come after `pieces`, and are still the caller's. */
  borrowed: Uint8Array[];
  count: number;
}

/** As one block of differences that each take all 32 bits, so that the bytes after it need no copying apart. */
export function lengthsPrefix(lengths: Uint32Array): Uint8Array[] {
  const blockSize = 128 * Math.max(1, Math.ceil((lengths.length - 1) / 128));
  const header = new ByteWriter();
  header.varints(blockSize, 1, lengths.length, 2 * (lengths[0] ?? 0));
  if (lengths.length <= 1) return [header.bytes];
  header.varints(0);
  header.byte(32);
  const differences = new Int32Array(blockSize);
  for (let at = 1; at < lengths.length; at++)
    differences[at - 1] = (lengths[at] ?? 0) - (lengths[at - 1] ?? 0);
  return [header.bytes, new Uint8Array(differences.buffer)];
}

function storageOf(type: PrimitiveType): [physical: number, annotation?: FieldChanges] {
  const { kind } = type;
  const moment = (id: number): FieldChanges => {
    const unit = struct({ [kind.endsWith("_ns") ? NANOS : MICROS]: struct({}) });
    const own = struct({ 1: kind.startsWith("timestamptz") ? TRUE_FIELD : FALSE_FIELD, 2: unit });
    return { [ELEMENT.logicalType]: struct({ [id]: own }) };
  };
  const wide = { [ELEMENT.length]: i32(WIDE_BYTES) };
  switch (type.kind) {
    case "boolean":
    case "int":
    case "long":
    case "float":
    case "double":
      return [{ boolean: BOOLEAN, int: INT32, long: INT64, float: FLOAT, double: DOUBLE }[type.kind]];
    case "byte":
    case "short":
    case "date":
      return [INT32, { [CONVERTED_TYPE]: i32(CONVERTED[type.kind]) }];
    case "string":
      return [BYTE_ARRAY, { [CONVERTED_TYPE]: i32(CONVERTED.string) }];
    case "binary":
    case "fixed":
      return [BYTE_ARRAY];
    case "uuid":
      return [FIXED_LEN_BYTE_ARRAY, { ...wide, [ELEMENT.logicalType]: struct({ [UUID]: struct({}) }) }];
    case "decimal": {
      const own = {
        [CONVERTED_TYPE]: i32(CONVERTED.decimal),
        [SCALE]: i32(type.scale),
        [PRECISION]: i32(type.precision),
      };
      return type.precision > NARROW_DIGITS ? [FIXED_LEN_BYTE_ARRAY, { ...own, ...wide }] : [INT64, own];
    }
    default:
      return [INT64, moment(kind === "time" ? TIME : TIMESTAMP)];
  }
}

/** Its columns are `c0`, `c1`, … Every field may be NULL, a map's key too. */
export class ScratchFile {
  rows = 0;
  readonly #elements: ThriftValue[];
  readonly #leaves: ScratchLeaf[] = [];
  readonly #groups: ThriftValue[] = [];
  #heldRows = 0;
  #heldBytes = 0;

  constructor(
    private readonly target: ScratchTarget,
    types: readonly DataType[],
  ) {
    this.#elements = [struct({ [ELEMENT.name]: binary("rows"), [ELEMENT.children]: i32(types.length) })];
    for (const [index, type] of types.entries())
      this.#declare([`c${index}`], type, { definition: 1, repetition: 0 });
    target.output.add(MAGIC);
  }

  /** `leaf` counts the leaves of all columns. The bytes must stay as they are until `release` has ended. */
  addPage(leaf: number, { definitions, repetitions, values }: LeafPage): void {
    const own = present(this.#leaves[leaf]);
    const levels = [
      ...(repetitions ? [encodeLevels(repetitions, own.repetition)] : []),
      encodeLevels(definitions, own.definition),
    ];
    const size = i32(sum([...levels, ...values], ({ length }) => length));
    const header = struct({
      [PAGE.type]: i32(DATA_PAGE_V1),
      [PAGE.plainBytes]: size,
      [PAGE.storedBytes]: size,
      [PAGE.data]: struct({
        [DATA_PAGE.values]: i32(definitions.length),
        [DATA_PAGE.encoding]: i32(own.physical === BYTE_ARRAY ? DELTA_LENGTH_BYTE_ARRAY : PLAIN),
        [DATA_PAGE.definitionEncoding]: i32(RLE),
        [DATA_PAGE.repetitionEncoding]: i32(RLE),
      }),
    });
    const page = [header.bytes, ...levels, ...values];
    own.borrowed.push(...page);
    own.count += definitions.length;
    this.#heldBytes += sum(page, ({ length }) => length);
  }

  /** Once every leaf has had its pages of so many more rows. */
  async endRows(rows: number): Promise<void> {
    this.rows += rows;
    this.#heldRows += rows;
    if (this.#heldRows >= GROUP_ROWS || this.#heldBytes >= GROUP_BYTES) await this.#writeGroup();
  }

  /** Writes the pages so far, or copies them if they are too few for a row group. */
  async release(): Promise<void> {
    if (this.#heldRows >= GROUP_ROWS / 4) return this.#writeGroup();
    for (const leaf of this.#leaves) leaf.pieces.push(Buffer.concat(leaf.borrowed.splice(0)));
  }

  async finish(): Promise<void> {
    if (this.#heldRows > 0) await this.#writeGroup();
    const metadata = {
      1: i32(1),
      [FILE.schema]: list(this.#elements),
      [FILE.rows]: i64(this.rows),
      [FILE.rowGroups]: list(this.#groups),
    };
    this.target.output.add(asFooter(struct(metadata)));
    await this.#flush();
  }

  #flush(): Promise<void> {
    return onDisk("write", this.target.path, () => this.target.output.flush());
  }

  /** `levels` count the field itself. */
  #declare(path: readonly string[], type: DataType, levels: Levels): void {
    const add = (name: string, repetition: number, more: FieldChanges): void => {
      this.#elements.push(
        struct({ [ELEMENT.name]: binary(name), [ELEMENT.repetition]: i32(repetition), ...more }),
      );
    };
    const [name, children] = [present(path.at(-1)), childrenOf(type)];
    if (isPrimitive(type)) {
      const [physical, annotation] = storageOf(type);
      add(name, REPETITIONS.OPTIONAL, { [ELEMENT.type]: i32(physical), ...annotation });
      this.#leaves.push({ ...levels, physical, path, pieces: [], borrowed: [], count: 0 });
      return;
    }
    const count = { [ELEMENT.children]: i32(children.length) };
    const entries = type.kind === "struct" ? [] : [type.kind === "list" ? "list" : "key_value"];
    if (type.kind === "struct") add(name, REPETITIONS.OPTIONAL, count);
    else
      add(name, REPETITIONS.OPTIONAL, {
        [ELEMENT.children]: i32(1),
        [CONVERTED_TYPE]: i32(CONVERTED[type.kind]),
      });
    for (const entry of entries) add(entry, REPETITIONS.REPEATED, count);
    const inner = {
      definition: levels.definition + entries.length + 1,
      repetition: levels.repetition + entries.length,
    };
    for (const child of children) this.#declare([...path, ...entries, child.name], child.type, inner);
  }

  async #writeGroup(): Promise<void> {
    const chunks = this.#leaves.map((leaf) => {
      const { offset } = this.target.output;
      for (const piece of [...leaf.pieces, ...leaf.borrowed]) this.target.output.add(piece);
      const size = i64(this.target.output.offset - offset);
      const metadata = struct({
        [COLUMN.type]: i32(leaf.physical),
        [COLUMN.encodings]: list([i32(leaf.physical === BYTE_ARRAY ? DELTA_LENGTH_BYTE_ARRAY : PLAIN)]),
        [COLUMN.path]: list(leaf.path.map((name) => binary(name))),
        [COLUMN.codec]: i32(UNCOMPRESSED),
        [COLUMN.values]: i64(leaf.count),
        [COLUMN.plainBytes]: size,
        [COLUMN.storedBytes]: size,
        [COLUMN.dataPage]: i64(offset),
      });
      [leaf.pieces, leaf.borrowed, leaf.count] = [[], [], 0];
      return struct({ [CHUNK.offset]: i64(0), [CHUNK.metadata]: metadata });
    });
    this.#groups.push(
      struct({
        [ROW_GROUP.chunks]: list(chunks),
        [ROW_GROUP.plainBytes]: i64(this.#heldBytes),
        [ROW_GROUP.rows]: i64(this.#heldRows),
      }),
    );
    [this.#heldRows, this.#heldBytes] = [0, 0];
    await this.#flush();
  }
}
