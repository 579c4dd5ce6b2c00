// The Arrow type that each of DuckDB's becomes, and how its values get there.
import { DuckDBTypeId as Id, type DuckDBType, DuckDBVector } from "@duckdb/node-api";
import bindings from "@duckdb/node-bindings";
import type * as Arrow from "apache-arrow";
import { ByteWriter } from "../../util/bytes.js";
import { sum } from "../../util/collections.js";
import { appendStrings } from "../string-vectors.js";
import { fromValue } from "../values.js";
import { ColumnBuilder, type Layout, Offsets, packBits, type VectorRange } from "./column-builder.js";

const DECIMAL_WORDS = 4;
const LIST_ENTRY_WORDS = 4;

function bytesOf({ vector, start, count }: VectorRange, width: number): Uint8Array {
  return bindings.vector_get_data(vector, width * (start + count)).subarray(width * start);
}

function wordsOf(range: VectorRange, each: number): Int32Array {
  const { buffer, byteOffset } = bytesOf(range, 4 * each);
  return new Int32Array(buffer, byteOffset, each * range.count);
}

/** `convert` gives the values in Arrow's bytes, `width` for each. */
function fixed(
  type: Arrow.DataType,
  width: number,
  convert = (range: VectorRange) => bytesOf(range, width),
): Layout {
  const values = new ByteWriter();
  return {
    type,
    sizeBytes: () => values.length,
    expect(times) {
      values.reserve(Math.ceil(times * values.length));
    },
    add(range, isValid) {
      const first = values.length;
      values.append(convert(range));
      // Under a NULL lies whatever was in DuckDB's memory.
      for (let at = isValid?.indexOf(0) ?? -1; at >= 0; at = isValid?.indexOf(0, at + 1) ?? -1)
        for (let byte = first + width * at; byte < first + width * (at + 1); byte++) values.buffer[byte] = 0;
    },
    content: () => ({ data: values.bytes }),
  };
}

/** DuckDB keeps a decimal in the narrowest integer that holds it. */
function widened(range: VectorRange, digits: number): Uint8Array {
  const each = digits > 9 ? 2 : 1;
  const short = digits <= 4 ? bytesOf(range, 2) : undefined;
  const words = short ? new Int16Array(short.buffer, short.byteOffset, range.count) : wordsOf(range, each);
  const wide = new Int32Array(DECIMAL_WORDS * range.count);
  for (let at = 0; at < range.count; at++) {
    const sign = (words[each * at + each - 1] ?? 0) >> 31;
    for (let word = 0; word < DECIMAL_WORDS; word++)
      wide[DECIMAL_WORDS * at + word] = word < each ? (words[each * at + word] ?? 0) : sign;
  }
  return new Uint8Array(wide.buffer);
}

function variable(type: Arrow.DataType, append: typeof appendStrings = appendStrings): Layout {
  const [offsets, values] = [new Offsets(), new ByteWriter()];
  return {
    type,
    sizeBytes: () => values.length,
    expect(times) {
      values.reserve(Math.ceil(times * values.length));
    },
    add(range, isValid) {
      offsets.add(append(values, range, isValid));
    },
    content: () => ({ data: values.bytes, valueOffsets: offsets.values }),
  };
}

/** For a type that not every reader of Arrow has: the text that a row would hold. */
function textsOf(type: DuckDBType): typeof appendStrings {
  return (writer, { vector, start, count }, isValid) => {
    const values = DuckDBVector.create(vector, start + count, type);
    const texts = Array.from({ length: count }, (_, at) =>
      isValid?.[at] === 0 ? "" : String(fromValue(values.getItem(start + at), type)),
    );
    writer.append(Buffer.from(texts.join("")));
    return Uint32Array.from(texts, (text) => Buffer.byteLength(text));
  };
}

/** `entriesOf` gives four words for each list: where it starts among the items, and its length, each of 64 bits. */
function lists(
  type: Arrow.DataType,
  items: ColumnBuilder,
  entriesOf: (range: VectorRange) => [Int32Array, bindings.Vector],
): Layout {
  const offsets = new Offsets();
  return {
    type,
    sizeBytes: () => items.layout.sizeBytes(),
    add(range, isValid) {
      const [[entries, vector], lengths] = [entriesOf(range), new Uint32Array(range.count)];
      let [start, count] = [0, 0];
      for (let at = 0; at < range.count; at++) {
        const length = (lengths[at] = isValid?.[at] === 0 ? 0 : (entries[LIST_ENTRY_WORDS * at + 2] ?? 0));
        const own = entries[LIST_ENTRY_WORDS * at] ?? 0;
        if (length > 0 && own !== start + count) {
          items.add({ vector, start, count });
          [start, count] = [own, 0];
        }
        count += length;
      }
      items.add({ vector, start, count });
      offsets.add(lengths);
    },
    content: () => ({ child: items.finish(), valueOffsets: offsets.values }),
  };
}

function structs(type: Arrow.DataType, fields: readonly ColumnBuilder[]): Layout {
  return {
    type,
    sizeBytes: () => sum(fields, ({ layout }) => layout.sizeBytes()),
    add(range) {
      for (const [index, field] of fields.entries())
        field.add({ ...range, vector: bindings.struct_vector_get_child(range.vector, index) });
    },
    content: () => ({ children: fields.map((field) => field.finish()) }),
  };
}

function plainLayoutOf(arrow: typeof Arrow, { typeId }: DuckDBType): Layout | undefined {
  const { SECOND, MILLISECOND, MICROSECOND, NANOSECOND } = arrow.TimeUnit;
  const types: Partial<Record<Id, () => [Arrow.DataType, width: number]>> = {
    [Id.TINYINT]: () => [new arrow.Int8(), 1],
    [Id.SMALLINT]: () => [new arrow.Int16(), 2],
    [Id.INTEGER]: () => [new arrow.Int32(), 4],
    [Id.BIGINT]: () => [new arrow.Int64(), 8],
    [Id.UTINYINT]: () => [new arrow.Uint8(), 1],
    [Id.USMALLINT]: () => [new arrow.Uint16(), 2],
    [Id.UINTEGER]: () => [new arrow.Uint32(), 4],
    [Id.UBIGINT]: () => [new arrow.Uint64(), 8],
    [Id.HUGEINT]: () => [new arrow.Decimal(0, 38, 128), 16],
    [Id.FLOAT]: () => [new arrow.Float32(), 4],
    [Id.DOUBLE]: () => [new arrow.Float64(), 8],
    [Id.DATE]: () => [new arrow.DateDay(), 4],
    [Id.TIME]: () => [new arrow.TimeMicrosecond(), 8],
    [Id.TIME_NS]: () => [new arrow.TimeNanosecond(), 8],
    [Id.TIMESTAMP_S]: () => [new arrow.Timestamp(SECOND), 8],
    [Id.TIMESTAMP_MS]: () => [new arrow.Timestamp(MILLISECOND), 8],
    [Id.TIMESTAMP]: () => [new arrow.Timestamp(MICROSECOND), 8],
    [Id.TIMESTAMP_NS]: () => [new arrow.Timestamp(NANOSECOND), 8],
    [Id.TIMESTAMP_TZ]: () => [new arrow.Timestamp(MICROSECOND, "UTC"), 8],
    [Id.TIMESTAMP_TZ_NS]: () => [new arrow.Timestamp(NANOSECOND, "UTC"), 8],
  };
  const own = types[typeId]?.();
  return own && fixed(...own);
}

function layoutOf(arrow: typeof Arrow, type: DuckDBType): Layout {
  const fieldOf = (name: string, { layout }: ColumnBuilder, isNullable = true): Arrow.Field =>
    new arrow.Field(name, layout.type, isNullable);
  const listed = (range: VectorRange): [Int32Array, bindings.Vector] => [
    wordsOf(range, LIST_ENTRY_WORDS),
    bindings.list_vector_get_child(range.vector),
  ];
  switch (type.typeId) {
    case Id.BOOLEAN: {
      const bytes = fixed(new arrow.Bool(), 1);
      return { ...bytes, content: () => ({ data: packBits(bytes.content().data as Uint8Array) }) };
    }
    case Id.DECIMAL:
      return fixed(
        new arrow.Decimal(type.scale, type.width, 128),
        16,
        type.width > 18 ? undefined : (range) => widened(range, type.width),
      );
    case Id.VARCHAR:
      return variable(new arrow.Utf8());
    case Id.BLOB:
      return variable(new arrow.Binary());
    case Id.LIST:
    case Id.ARRAY: {
      const items = builderFor(arrow, type.valueType);
      const sized = (
        { vector, start, count }: VectorRange,
        length: number,
      ): [Int32Array, bindings.Vector] => {
        const entries = new Int32Array(LIST_ENTRY_WORDS * count);
        for (let at = 0; at < count; at++)
          entries.set([(start + at) * length, 0, length], LIST_ENTRY_WORDS * at);
        return [entries, bindings.array_vector_get_child(vector)];
      };
      return lists(
        new arrow.List(fieldOf("item", items)),
        items,
        type.typeId === Id.LIST ? listed : (range) => sized(range, type.length),
      );
    }
    case Id.MAP: {
      const [key, value] = [builderFor(arrow, type.keyType), builderFor(arrow, type.valueType)];
      const entry = new arrow.Struct([fieldOf("key", key, false), fieldOf("value", value)]);
      const entries = new ColumnBuilder(arrow, structs(entry, [key, value]));
      return lists(new arrow.Map_(fieldOf("entries", entries, false) as never), entries, listed);
    }
    case Id.STRUCT: {
      const fields = type.entryTypes.map((own) => builderFor(arrow, own));
      // A tuple's fields have no names.
      return structs(
        new arrow.Struct(
          fields.map((field, index) => fieldOf(type.entryNames[index] || `v${index + 1}`, field)),
        ),
        fields,
      );
    }
    default:
      return plainLayoutOf(arrow, type) ?? variable(new arrow.Utf8(), textsOf(type));
  }
}

export function builderFor(arrow: typeof Arrow, type: DuckDBType): ColumnBuilder {
  return new ColumnBuilder(arrow, layoutOf(arrow, type));
}
