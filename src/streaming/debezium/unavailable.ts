// How Debezium sends a large value that an update did not change, and that the database's log therefore lacks.
import { createHash } from "node:crypto";
import { bytesIn } from "../../duckdb/js-values.js";
import { scalarText } from "../../table/scalar.js";
import type { DataType } from "../../table/schema.js";
import { isJsonObject } from "../../util/json.js";
import { type ConnectSchema, TIME_PREFIX, VARIABLE_DECIMAL } from "./connect-schema.js";

/** As Java's `UUID.nameUUIDFromBytes`. */
function uuidOf(bytes: Buffer): string {
  const hash = createHash("md5").update(bytes).digest();
  hash.writeUInt8((hash.readUInt8(6) & 0x0f) | 0x30, 6);
  hash.writeUInt8((hash.readUInt8(8) & 0x3f) | 0x80, 8);
  return scalarText({ kind: "uuid" }, hash);
}

/** The forms of Debezium's `UnchangedToastedPlaceholder`, as JSON spells them and as a decoder of Avro gives them. */
export class Placeholder {
  readonly #bytes: Buffer;
  readonly #text: string;
  readonly #texts: ReadonlySet<string>;
  readonly #uuid: string;

  /** `setting` is the connector's `unavailable.value.placeholder`. */
  constructor(setting = "__debezium_unavailable_value") {
    const bytes = setting.startsWith("hex:") ? Buffer.from(setting.slice(4), "hex") : Buffer.from(setting);
    const [text, base64] = [bytes.toString(), bytes.toString("base64")];
    const urlSafe = base64.replaceAll("+", "-").replaceAll("/", "_");
    const hstore = JSON.stringify({ [text]: text });
    this.#bytes = bytes;
    this.#text = text;
    this.#texts = new Set([text, base64, urlSafe, bytes.toString("hex"), hstore]);
    this.#uuid = uuidOf(bytes);
  }

  matches(value: unknown): boolean {
    if (typeof value !== "object" || value === null || bytesIn(value)) return this.#isScalar(value);
    if (value instanceof Map) return value.size === 1 && value.get(this.#text) === this.#text;
    if (!Array.isArray(value))
      return isJsonObject(value) && value[this.#text] === this.#text && Object.keys(value).length === 1;
    const items: readonly unknown[] = value;
    if (items.length === 1 && (items[0] === this.#uuid || this.#isScalar(items[0]))) return true;
    // Arrays of integers and of dates hold Java's signed bytes.
    const isByte = (item: unknown, index: number): boolean =>
      (typeof item === "bigint" ? Number(item) : item) === this.#bytes.readInt8(index);
    return items.length === this.#bytes.length && items.every(isByte);
  }

  #isScalar(value: unknown): boolean {
    if (typeof value === "string") return this.#texts.has(value);
    const bytes = bytesIn(value);
    return bytes !== undefined && this.#bytes.equals(bytes);
  }
}

/** Arrays of network addresses and of ranges have the schema of `text[]`, and those of `oid` that of `bigint[]`. */
const ITEMS_WITH_PLACEHOLDER = new Set([
  ...["bytes", "int32"],
  ...["io.debezium.data.Json", "io.debezium.data.Uuid", `${TIME_PREFIX}Date`],
]);
const COLUMN_ITEMS_WITH_PLACEHOLDER = new Set(["binary", "int", "uuid", "date"]);
const OTHERS_WITHOUT_PLACEHOLDER = new Set([
  VARIABLE_DECIMAL,
  ...["Bits", "SparseDoubleVector", "geometry.Geometry", "geometry.Geography"].map(
    (name) => `io.debezium.data.${name}`,
  ),
]);

/** Whether PostgreSQL's connector has no placeholder for a type that can be TOASTed, and so sends NULL. */
export function lacksPlaceholder(schema: ConnectSchema | undefined, column: DataType): boolean {
  // No value of the other kinds is long.
  if (!["list", "struct", "string", "binary"].includes(column.kind)) return false;
  if (!schema)
    return column.kind === "list"
      ? !COLUMN_ITEMS_WITH_PLACEHOLDER.has(column.element.type.kind)
      : column.kind === "struct";
  const { items, name = "" } = schema;
  return items
    ? !ITEMS_WITH_PLACEHOLDER.has(items.name ?? items.type ?? "")
    : OTHERS_WITHOUT_PLACEHOLDER.has(name);
}
