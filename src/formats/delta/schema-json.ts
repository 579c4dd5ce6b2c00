// Between the table model's schema and `schemaString`.
import { InvalidInputError, UnsupportedFeatureError } from "../../errors.js";
import { isJsonObject } from "../../table/json.js";
import {
  type DataType,
  type Field,
  newField,
  type PrimitiveType,
  type Schema,
  type SimpleKind,
} from "../../table/schema.js";

type JsonObject = Readonly<Record<string, unknown>>;

/** What the schema says of a column or a struct's field, beyond the table model. */
export interface FieldNotes {
  /** Dotted, from the column down. */
  readonly name: string;
  readonly metadata: JsonObject;
}

export interface ParsedSchema {
  readonly schema: Schema;
  /** By field id. */
  readonly notes: ReadonlyMap<number, FieldNotes>;
  /** They are read as strings that are always NULL. */
  readonly voidColumns: readonly string[];
}

const MAPPING_ID = "delta.columnMapping.id";
const PHYSICAL_NAME = "delta.columnMapping.physicalName";
/** Made-up ids reach the files of a mapped table, so they stay clear of any that a later column may get. */
const FIRST_UNMAPPED_ID = 2 ** 30;

const TYPE_NAMES = new Map<string, string>([
  ["boolean", "boolean"],
  ["byte", "byte"],
  ["short", "short"],
  ["int", "integer"],
  ["long", "long"],
  ["float", "float"],
  ["double", "double"],
  ["date", "date"],
  ["timestamp", "timestamp_ntz"],
  ["timestamptz", "timestamp"],
  ["string", "string"],
  ["binary", "binary"],
] satisfies [SimpleKind, string][]);
const KINDS = new Map([...TYPE_NAMES].map(([kind, name]) => [name, kind as SimpleKind]));

export function parsePrimitive(name: string): PrimitiveType | undefined {
  const kind = KINDS.get(name);
  if (kind) return { kind };
  const [isDecimal, precision = "10", scale = "0"] =
    /^decimal(?:\(\s*(\d+)\s*,\s*(\d+)\s*\))?$/.exec(name) ?? [];
  return isDecimal ? { kind: "decimal", precision: Number(precision), scale: Number(scale) } : undefined;
}

function unsupportedType(column: string, type: string): UnsupportedFeatureError {
  return new UnsupportedFeatureError(`Column "${column}" has the Delta type ${type}, which is not supported`);
}

class SchemaReader {
  readonly notes = new Map<number, FieldNotes>();
  readonly voidColumns: string[] = [];
  #nextId: number;

  constructor(private readonly isMapped: boolean) {
    this.#nextId = isMapped ? FIRST_UNMAPPED_ID : 1;
  }

  fields(struct: unknown, prefix: string): Field[] {
    if (!isJsonObject(struct) || !Array.isArray(struct.fields)) throw new Error("a struct has no field list");
    return struct.fields.map((field) => this.#field(field, prefix));
  }

  #field(json: unknown, prefix: string): Field {
    if (!isJsonObject(json) || typeof json.name !== "string") throw new Error("a field has no name");
    const name = prefix + json.name;
    const metadata = isJsonObject(json.metadata) ? json.metadata : {};
    const id = this.isMapped ? metadata[MAPPING_ID] : this.#nextId++;
    const physicalName = this.isMapped ? metadata[PHYSICAL_NAME] : json.name;
    if (
      typeof id !== "number" ||
      !Number.isInteger(id) ||
      typeof physicalName !== "string" ||
      this.notes.has(id)
    ) {
      throw new Error(`column "${name}" has no column mapping of its own`);
    }
    this.notes.set(id, { name, metadata });
    const type = this.#type(json.type, name);
    return { id, name: json.name, physicalName, type, required: json.nullable === false };
  }

  #part(role: string, type: unknown, required: boolean, column: string): Field {
    return { ...newField(role, this.#type(type, column), required), id: this.#nextId++ };
  }

  #type(json: unknown, column: string): DataType {
    if (json === "void") {
      this.voidColumns.push(column);
      return { kind: "string" };
    }
    if (typeof json === "string") {
      const primitive = parsePrimitive(json);
      if (!primitive) throw unsupportedType(column, json);
      return primitive;
    }
    if (!isJsonObject(json)) throw new Error(`column "${column}" has no type`);
    switch (json.type) {
      case "struct": {
        const fields = this.fields(json, `${column}.`);
        if (fields.length === 0) throw unsupportedType(column, "struct without fields");
        return { kind: "struct", fields };
      }
      case "array":
        return {
          kind: "list",
          element: this.#part("element", json.elementType, json.containsNull === false, column),
        };
      case "map":
        return {
          kind: "map",
          key: this.#part("key", json.keyType, true, column),
          value: this.#part("value", json.valueType, json.valueContainsNull === false, column),
        };
      default:
        throw unsupportedType(column, String(json.type));
    }
  }
}

export function parseSchema(schemaString: string, isMapped: boolean): ParsedSchema {
  const reader = new SchemaReader(isMapped);
  const schema = reader.fields(JSON.parse(schemaString), "");
  if (schema.length === 0) throw new UnsupportedFeatureError("A table without columns is not supported");
  return { schema, notes: reader.notes, voidColumns: reader.voidColumns };
}

/** Gives a field its place in the column mapping. */
export type MapColumn = () => { readonly id: number; readonly physicalName: string };

export function printSchema(schema: Schema, mapColumn: MapColumn | undefined): string {
  const fieldJson = (field: Field, name: string): JsonObject => {
    const mapping = mapColumn?.();
    return {
      name: field.name,
      type: typeJson(field.type, name),
      nullable: !field.required,
      metadata: mapping ? { [MAPPING_ID]: mapping.id, [PHYSICAL_NAME]: mapping.physicalName } : {},
    };
  };
  const typeJson = (type: DataType, column: string): JsonObject | string => {
    switch (type.kind) {
      case "struct":
        return {
          type: "struct",
          fields: type.fields.map((field) => fieldJson(field, `${column}.${field.name}`)),
        };
      case "list":
        return {
          type: "array",
          elementType: typeJson(type.element.type, column),
          containsNull: !type.element.required,
        };
      case "map":
        return {
          type: "map",
          keyType: typeJson(type.key.type, column),
          valueType: typeJson(type.value.type, column),
          valueContainsNull: !type.value.required,
        };
      case "decimal":
        return `decimal(${type.precision},${type.scale})`;
      default: {
        const name = TYPE_NAMES.get(type.kind);
        if (name) return name;
        throw new InvalidInputError(
          "INVALID_SCHEMA",
          `Column "${column}" is of type ${type.kind}, which Delta does not have`,
        );
      }
    }
  };
  return JSON.stringify({ type: "struct", fields: schema.map((column) => fieldJson(column, column.name)) });
}
