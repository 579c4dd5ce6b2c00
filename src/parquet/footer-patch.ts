// Changes parts of a Parquet footer, and leaves the others as they are. A footer runs from the start of the metadata to the file's end.
import type { SchemaElement } from "hyparquet";
import { present } from "../errors.js";
import {
  BYTE_ARRAY,
  ELEMENT,
  FILE,
  FIXED_LEN_BYTE_ARRAY,
  KEY_VALUE,
  MAGIC,
  REPETITIONS,
  VARIANT,
} from "./format.js";
import { INT96_BYTES } from "./stored-types.js";
import { binary, fieldsOf, i32, i8, itemsOf, list, struct, type ThriftValue } from "./thrift.js";

/**
 * `bytes` takes the annotation from text or from a variant, or makes an INT96 twelve bytes. `wrap` puts a variant
 * inside a struct that is NULL where the variant is. The inner group is required, so the pages' levels still hold.
 */
export type Patch = "bytes" | "wrap";

/** The name of a wrapped variant inside its struct. */
export const WRAPPED = "__lm7f3a_variant";

/** Of version 1. */
export const VARIANT_ANNOTATION = struct({ [VARIANT]: struct({ 1: i8(1) }) });

const optionalI32 = (value: number | undefined): ThriftValue | undefined =>
  value === undefined ? undefined : i32(value);

function patchedElements(element: SchemaElement, patch: Patch): ThriftValue[] {
  const { name, field_id, repetition_type = "REQUIRED", type, type_length, num_children } = element;
  const common = {
    [ELEMENT.name]: binary(name),
    [ELEMENT.fieldId]: optionalI32(field_id),
    [ELEMENT.repetition]: i32(REPETITIONS[repetition_type]),
  };
  const children = { [ELEMENT.children]: optionalI32(num_children) };
  if (patch === "wrap") {
    const inner = {
      [ELEMENT.name]: binary(WRAPPED),
      [ELEMENT.repetition]: i32(REPETITIONS.REQUIRED),
      [ELEMENT.logicalType]: VARIANT_ANNOTATION,
    };
    return [struct({ ...common, [ELEMENT.children]: i32(1) }), struct({ ...inner, ...children })];
  }
  if (num_children) return [struct({ ...common, ...children })];
  if (type === "BYTE_ARRAY") return [struct({ ...common, [ELEMENT.type]: i32(BYTE_ARRAY) })];
  const length = optionalI32(type === "INT96" ? INT96_BYTES : type_length);
  return [struct({ ...common, [ELEMENT.type]: i32(FIXED_LEN_BYTE_ARRAY), [ELEMENT.length]: length })];
}

/** With its length and the magic number after it. */
export function asFooter({ bytes }: Pick<ThriftValue, "bytes">, magic = MAGIC): Buffer {
  const footer = Buffer.concat([bytes, Buffer.alloc(4), magic]);
  footer.writeUInt32LE(bytes.length, bytes.length);
  return footer;
}

function withList(footer: Uint8Array, id: number, change: (items: ThriftValue[]) => ThriftValue[]): Buffer {
  const fields = fieldsOf(footer);
  const items = fields.get(id);
  return asFooter(struct({ [id]: list(change(items ? itemsOf(items) : [])) }, fields));
}

/** `schema` is what the footer was parsed to. Patches go by place in that. */
export function patchSchema(
  footer: Uint8Array,
  schema: readonly SchemaElement[],
  patches: ReadonlyMap<number, Patch>,
): Buffer {
  return withList(footer, FILE.schema, (elements) =>
    elements.flatMap((element, place) => {
      const patch = patches.get(place);
      return patch ? patchedElements(present(schema[place]), patch) : element;
    }),
  );
}

function keyValue(key: string, value: string): ThriftValue {
  return struct({ [KEY_VALUE.key]: binary(key), [KEY_VALUE.value]: binary(value) });
}

export function withKeyValue(footer: Uint8Array, key: string, value: string): Buffer {
  return withList(footer, FILE.keyValues, (entries) => [...entries, keyValue(key, value)]);
}
