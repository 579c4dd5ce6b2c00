// The Connect schema that an Avro schema of Kafka Connect's converter stands for, by which Debezium's values are read.
import type { ConnectSchema } from "../../streaming/debezium/connect-schema.js";
import { isJsonObject, ownValue } from "../../util/json.js";

const TYPES: Readonly<Record<string, string>> = {
  int: "int32",
  long: "int64",
  enum: "string",
  fixed: "bytes",
};

interface AvroJson {
  readonly type: unknown;
  readonly name?: string;
  readonly fields?: readonly { readonly name: string; readonly type: unknown }[];
  readonly items?: unknown;
  readonly values?: unknown;
  readonly "connect.name"?: string;
  readonly "connect.parameters"?: Readonly<Record<string, string>>;
}

/** Without the logical types that Connect has names for, so that their values stay as Connect's own converters give them. */
export function withStoredTypes(schema: unknown): unknown {
  if (Array.isArray(schema)) return schema.map(withStoredTypes);
  if (!isJsonObject(schema)) return schema;
  const kept = Object.entries(schema).filter(
    ([name]) => name !== "logicalType" || !("connect.name" in schema),
  );
  return Object.fromEntries(kept.map(([name, value]) => [name, withStoredTypes(value)]));
}

/** The schemas must have compiled. The last is the one that is meant, and may use the others' names. */
export function connectSchemaOf(schemas: readonly unknown[]): ConnectSchema {
  const named = new Map<string, ConnectSchema>();
  const shortName = (name: string): string => name.slice(name.lastIndexOf(".") + 1);
  const convert = (given: unknown, namespace: string): ConnectSchema => {
    if (Array.isArray(given))
      return convert(given.find((branch) => branch !== "null") ?? "string", namespace);
    const schema = (typeof given === "string" ? { type: given } : given) as AvroJson & { namespace?: string };
    const { type, name = "", fields, items, values } = schema;
    if (typeof type !== "string") return convert(type, namespace);
    const known = named.get(`${namespace}.${type}`) ?? named.get(type);
    if (known) return known;
    const own = name.includes(".") ? name.slice(0, name.lastIndexOf(".")) : (schema.namespace ?? namespace);
    const converted: ConnectSchema = {
      type: fields ? "struct" : (ownValue(TYPES, type) ?? type),
      name: schema["connect.name"],
      parameters: schema["connect.parameters"],
      fields: fields?.map((field) => ({ ...convert(field.type, own), field: field.name })),
      items: items === undefined ? undefined : convert(items, own),
      ...(values !== undefined && { keys: { type: "string" }, values: convert(values, own) }),
    };
    if (name !== "") named.set(`${own}.${shortName(name)}`, converted);
    return converted;
  };
  return schemas.map((schema) => convert(schema, "")).at(-1) ?? {};
}
