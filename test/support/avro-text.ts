import avro from "avsc";
import { collect } from "./tables.js";

const LONG = avro.types.LongType.__with({
  fromBuffer: (bytes: Buffer) => String(bytes.readBigInt64LE()),
  toBuffer: () => Buffer.alloc(8),
  fromJSON: String,
  toJSON: String,
  isValid: () => true,
  compare: () => 0,
});

/** Every value of an Avro file, bytes as their text. */
export async function avroText(path: string) {
  const records = await collect(
    avro.createFileDecoder(path, {
      parseHook: (schema) => avro.Type.forSchema(schema, { registry: { long: LONG }, wrapUnions: true }),
    }),
  );
  return JSON.stringify(records, (_, value) =>
    value?.type === "Buffer" ? Buffer.from(value.data).toString("latin1") : value,
  );
}
