// From a Kafka record's bytes to the event that a stream takes.
import { invalidOption, messageOf } from "../../errors.js";
import { BufferCursor } from "../../sources/byte-cursor.js";
import { type ConnectSchema, connectType } from "../../streaming/debezium/connect-schema.js";
import { connectValue } from "../../streaming/debezium/connect-values.js";
import { DELETES } from "../../streaming/debezium/debezium.js";
import { FLAT_DELETED } from "../../streaming/debezium/debezium-change.js";
import { badEvent, objectOf } from "../../streaming/events.js";
import type { RecordContent } from "../../streaming/source-record.js";
import { findNamed, newField, type Schema } from "../../table/schema.js";
import type { TableFormat } from "../../table/snapshot.js";
import { getOrCreate } from "../../util/collections.js";
import { isJsonObject } from "../../util/json.js";
import { storableFields } from "../definitions.js";
import type { KafkaRecord } from "./committed.js";
import { FRAME_BYTES, schemaIdOf, type SchemaRegistry } from "./registry.js";

/** A record's key or value. */
interface Datum {
  readonly value: unknown;
  readonly isJson: boolean;
  readonly connect?: ConnectSchema;
  /** Of an Avro record. */
  readonly columns?: Schema;
}

export function connectColumns({ fields = [] }: ConnectSchema): Schema {
  return fields.map((own) =>
    newField(String(own.field), connectType(own, { hasTime: false, hasNanos: false })),
  );
}

function jsonDatum(bytes: Buffer): Datum {
  const value = objectOf(bytes);
  const isDescribed =
    isJsonObject(value) &&
    isJsonObject(value.schema) &&
    "payload" in value &&
    Object.keys(value).length === 2;
  return isDescribed
    ? { value: value.payload, isJson: true, connect: value.schema as ConnectSchema }
    : { value, isJson: true };
}

export class RecordDecoder {
  readonly #columns = new WeakMap<object, Schema>();

  constructor(
    private readonly registry: SchemaRegistry | undefined,
    readonly isDebezium: boolean,
    private readonly format: TableFormat,
  ) {}

  /** `contentOf` cannot wait for the registry. A key is read only for a tombstone, and for a new table. */
  async loadSchemas(records: readonly KafkaRecord[]): Promise<void> {
    const ids = records.flatMap(({ key, value }) =>
      [value, this.isDebezium || !value ? key : null].flatMap((bytes) => schemaIdOf(bytes) ?? []),
    );
    for (const id of new Set(ids)) await this.registry?.load(id);
  }

  /** The fields of a key as Debezium makes it. */
  keyNames({ key }: KafkaRecord): string[] | undefined {
    const value = key && this.#datumOf(key).value;
    return isJsonObject(value) ? Object.keys(value) : undefined;
  }

  /** `key` is the table's, and empty if it appends. */
  contentOf(record: KafkaRecord, key: readonly string[]): RecordContent | undefined {
    const datum = record.value && this.#datumOf(record.value);
    if (!datum || datum.value === undefined || datum.value === null)
      return key.length > 0 ? this.#deletion(record, key) : undefined;
    const { value, connect, isJson } = datum;
    if (!isJsonObject(value)) throw badEvent("It is not an object");
    if (this.isDebezium) return { event: connect ? { schema: connect, payload: value } : value, isJson };
    if (FLAT_DELETED in value || ["op", "source", "before", "after"].every((name) => name in value))
      throw invalidOption("The topic has Debezium's events. Give eventFormat (--event-format) as debezium");
    return this.#rowOf(datum);
  }

  #datumOf(bytes: Buffer): Datum {
    const id = schemaIdOf(bytes);
    if (id === undefined) return jsonDatum(bytes);
    const schema = this.registry?.get(id);
    if (!schema)
      throw invalidOption(
        "The topic's records refer to a schema registry. Give schemaRegistry (--schema-registry)",
      );
    if (schema.kind === "unreadable") throw badEvent(`Its schema ${id} cannot be read: ${schema.reason}`);
    if (schema.kind === "json") return jsonDatum(bytes.subarray(FRAME_BYTES));
    const [{ reader, connect }, input] = [schema, new BufferCursor(bytes.subarray(FRAME_BYTES))];
    try {
      const value = reader.read(input);
      if (input.remaining > 0) throw new Error("bytes follow its end");
      const { type } = reader;
      return {
        value,
        isJson: false,
        connect,
        columns:
          type.kind === "struct"
            ? getOrCreate(this.#columns, reader, () => storableFields(type.fields, this.format))
            : undefined,
      };
    } catch (error) {
      throw badEvent(`It is not Avro of the schema ${id}: ${messageOf(error)}`);
    }
  }

  #rowOf({ value, isJson, connect, columns }: Datum): RecordContent {
    if (!connect) return { event: value as object, isJson, columns };
    const fields = getOrCreate(this.#columns, connect, () => connectColumns(connect));
    const entries = fields.map(({ name, type }, index) => [
      name,
      connectValue((value as Record<string, unknown>)[name], connect.fields?.[index], {
        field: name,
        type,
        epochUnit: undefined,
        truncateNanos: false,
      }),
    ]);
    return { event: Object.fromEntries(entries) as object, isJson: false, columns: fields };
  }

  /** A tombstone. Debezium sends one after each delete, and log compaction may leave only the tombstone. */
  #deletion({ key: bytes }: KafkaRecord, key: readonly string[]): RecordContent | undefined {
    const [only] = key.length === 1 ? key : [];
    const isBare =
      bytes !== null &&
      !this.isDebezium &&
      schemaIdOf(bytes) === undefined &&
      !/^\s*\{/.test(bytes.toString("latin1", 0, 20));
    // Kafka's usual serializer gives a string as it is, and JSON's gives it quotes.
    const datum = bytes && (isBare ? { value: bareKey(bytes), isJson: true } : this.#datumOf(bytes));
    const fields = isJsonObject(datum?.value)
      ? datum.value
      : datum && only !== undefined && !this.isDebezium
        ? { [only]: datum.value }
        : {};
    const hasKey = key.every((name) =>
      findNamed(
        Object.keys(fields).map((own) => ({ name: own })),
        name,
      ),
    );
    if (!datum || !hasKey) {
      if (this.isDebezium) return undefined;
      throw badEvent(`It is a tombstone whose key does not give ${key.join(", ")}`);
    }
    const connect = datum.connect?.fields ? datum.connect : undefined;
    if (!this.isDebezium)
      return {
        event: { ...this.#rowOf({ ...datum, value: fields, connect }).event, [DELETES]: true },
        isJson: datum.isJson,
      };
    const payload = { op: "d", before: fields };
    return {
      event: connect
        ? { schema: { type: "struct", fields: [{ ...connect, field: "before" }] }, payload }
        : payload,
      isJson: datum.isJson,
    };
  }
}

function bareKey(bytes: Buffer): string {
  const text = bytes.toString();
  if (/[\p{Cc}\uFFFD]/u.test(text))
    throw badEvent("It is a tombstone whose key is neither text, JSON nor Avro");
  return /^"[^"\\]*"$/.test(text) ? text.slice(1, -1) : text;
}
