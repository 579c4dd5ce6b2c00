// Hashes, and bytes as text.
import { cast } from "../casts.js";
import { memberOf } from "../members.js";
import { refuse } from "../refusal.js";
import * as types from "../types.js";
import {
  castSql,
  computed,
  derived,
  mapped,
  partial,
  provided,
  shared,
  total,
  unfollowed,
  type Value,
} from "../value.js";
import { type Call, type Rule, type Rules, upTo } from "./call.js";

const { BINARY, INT, LONG, STRING } = types;
const TEXTS = types.listOf(STRING);

/** A letter for how Spark hashes the type, and the value as text. */
function tagged(sql: string, type: types.SparkType): string {
  switch (type.kind) {
    case "void":
    case "boolean":
    case "byte":
    case "short":
    case "int":
      return `'i' || CAST(${sql} AS INTEGER)`;
    case "long":
    case "float":
    case "double":
    case "string":
      return `'${type.kind.charAt(0)}' || ${sql}`;
    case "date":
      return `'i' || (${sql} - DATE '1970-01-01')`;
    case "timestamp":
    case "timestamptz":
      return `'l' || epoch_us(${sql})`;
    case "decimal":
      return `'${type.precision <= 18 ? "l" : "w"}' || replace(CAST(${sql} AS VARCHAR), '.', '')`;
    case "binary":
      return `'b' || hex(${sql})`;
    default:
      return refuse(`the hash of ${types.typeName(type)}`);
  }
}

function allLeaves(values: readonly Value[]): Value {
  const lists = values.map(leavesOf);
  return derived(`flatten([${lists.map(({ sql }) => sql).join(", ")}])`, TEXTS, lists);
}

/** An array of `tagged` texts. */
function leavesOf(value: Value): Value {
  const { type } = value;
  if (type.kind === "list")
    return total(TEXTS, [mapped(value, type.element, leavesOf)], (sql) => `flatten(${sql})`);
  if (type.kind === "struct")
    return shared(value, (whole) => allLeaves(type.fields.map((_, place) => memberOf(whole, place))));
  return derived(`[CAST(${tagged(value.sql, type)} AS VARCHAR)]`, TEXTS, [value]);
}

function hash(name: string, type: types.SparkType): Rule {
  return (call) => {
    const leaves = allLeaves([call.any(0), ...call.operands.slice(1)]);
    return derived(castSql(computed("hash", `CAST(to_json(${leaves.sql}) AS VARCHAR)`, name), type), type, [
      leaves,
    ]);
  };
}

function digest(name: string): Rule {
  return (call) => total(STRING, [call.binary(0)], (sql) => `${name}(${sql})`);
}

function sha2(call: Call): Value {
  const bits = call.intLiteral(1);
  if (bits === 256 || bits === 0) return digest("sha256")(call);
  if (![224, 384, 512].includes(bits)) call.refuse(`with ${bits} bits`);
  return total(STRING, [call.binary(0)], (sql) => computed("digest", `hex(${sql})`, `sha${bits}`));
}

function hex(call: Call): Value {
  const value = types.isIntegral(call.any(0).type) ? call.as(0, LONG) : call.binary(0);
  return total(STRING, [value], (sql) => `hex(${sql})`);
}

function inUtf8(call: Call, value: Value): Value {
  const charset = call.stringLiteral(1);
  return charset.toUpperCase() === "UTF-8" ? value : call.refuse(`with the character set '${charset}'`);
}

export const HASHES: Rules = {
  hash: hash("hash", INT),
  xxhash64: hash("xxhash64", LONG),
  md5: upTo(1, digest("md5")),
  sha: upTo(1, digest("sha1")),
  sha1: upTo(1, digest("sha1")),
  sha2: upTo(2, sha2),
  crc32: upTo(1, (call) =>
    total(LONG, [call.binary(0)], (sql) => castSql(computed("crc32", `hex(${sql})`), LONG)),
  ),
  hex: upTo(1, hex),
  unhex: upTo(1, (call) =>
    partial(BINARY, [call.string(0)], (sql) =>
      provided(`regexp_full_match(${sql}, '[0-9a-fA-F]*')`, `unhex(${sql})`, "NULL"),
    ),
  ),
  // Spark breaks the text into lines, as mail does.
  base64: upTo(1, (call) =>
    total(
      STRING,
      [call.binary(0)],
      (sql) => `array_to_string(regexp_extract_all(base64(${sql}), '.{1,76}'), chr(13) || chr(10))`,
    ),
  ),
  unbase64: upTo(1, (call) =>
    partial(BINARY, [call.string(0)], (sql) => {
      const text = `replace(${sql}, chr(13) || chr(10), '')`;
      const isPlain = `regexp_full_match(${text}, '([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}[A-Za-z0-9+/=]=)?')`;
      return provided(
        isPlain,
        `from_base64(${text})`,
        unfollowed("decode '?', which is no plain Base64,", sql),
      );
    }),
  ),
  encode: upTo(2, (call) => inUtf8(call, cast(call.string(0), BINARY))),
  decode: upTo(2, (call) => inUtf8(call, cast(call.binary(0), STRING))),
};
