// get_json_object and from_json.
import { type Json, readJson } from "./json-reader.js";
import type { JsonShape } from "./names.js";
import { floatText } from "./numbers.js";
import { unfollowed } from "./unfollowed.js";

const INTEGER_BITS: Readonly<Record<string, number>> = { byte: 8, short: 16, int: 32, long: 64 };

function quoted(text: string): string {
  return JSON.stringify(text).replace(/\\(?:u....|.)/g, (escape) =>
    escape.replace(/(?<=u).+/, (hex) => hex.toUpperCase()),
  );
}

/** As Spark copies it: without blanks, and with each fraction as a double. */
function printed(json: Json): string {
  switch (json.kind) {
    case "array":
      return `[${json.items.map(printed).join(",")}]`;
    case "object":
      return `{${json.members.map(([name, value]) => `${quoted(name)}:${printed(value)}`).join(",")}}`;
    case "string":
      return quoted(json.text);
    case "integer":
      return String(BigInt(json.text));
    case "number": {
      const value = Number(json.text);
      if (!Number.isFinite(value)) unfollowed(`read the number ${json.text}`);
      return floatText(Object.is(value, -0) ? "-0" : String(value), "double");
    }
    default:
      return json.text;
  }
}

function found(json: Json | undefined, [step, ...rest]: readonly (string | number)[]): Json | undefined {
  if (json === undefined || step === undefined) return json;
  if (typeof step === "number") return json.kind === "array" ? found(json.items[step], rest) : undefined;
  // Of a repeated key, the first that leads somewhere counts. A member that is null leads nowhere.
  return (json.kind === "object" ? json.members : [])
    .filter(([name, value]) => name === step && value.kind !== "null")
    .map(([, value]) => found(value, rest))
    .find((value) => value !== undefined);
}

/** `steps` is a JSON array of names and indexes. */
export function jsonPath(text: string, steps: string): string | null {
  const value = found(readJson(text), JSON.parse(steps) as (string | number)[]);
  return value === undefined ? null : value.kind === "string" ? value.text : printed(value);
}

function leafOf(json: Json, kind: string): string | undefined {
  if (kind === "string") return json.kind === "string" ? json.text : printed(json);
  if (!("text" in json)) return undefined;
  const bits = INTEGER_BITS[kind];
  if (bits !== undefined)
    return json.kind === "integer" && BigInt.asIntN(bits, BigInt(json.text)) === BigInt(json.text)
      ? json.text
      : undefined;
  if (kind === "decimal" && json.kind === "string")
    return /^-?\d+(\.\d+)?$/.test(json.text) ? json.text : undefined;
  if (["decimal", "float", "double"].includes(kind))
    return json.kind === "integer" ? printed(json) : json.kind === "number" ? json.text : undefined;
  if (kind === "boolean") return json.kind === kind ? json.text : undefined;
  if (kind === "date") return /^\d{4}-\d\d-\d\d$/.test(json.text) ? json.text : undefined;
  return json.kind === "string" ? json.text : undefined;
}

/** Each struct becomes an object with the keys `f0`, `f1`, …, and each leaf a string. */
function shaped(json: Json | undefined, shape: JsonShape): unknown {
  if (json === undefined || json.kind === "null") return null;
  // What Spark keeps of a document that does not fit depends on where in it the misfit is.
  const misfit = (): never => unfollowed(`read ${printed(json)}, which does not fit its type,`);
  if (typeof shape === "string") return leafOf(json, shape) ?? misfit();
  if ("list" in shape)
    return json.kind === "array" ? json.items.map((item) => shaped(item, shape.list)) : misfit();
  if (json.kind !== "object") return misfit();
  const members = new Map(json.members);
  if (members.size < json.members.length) misfit();
  if ("map" in shape) return json.members.map(([key, value]) => ({ key, value: shaped(value, shape.map) }));
  return Object.fromEntries(
    shape.struct.map(([name, own], place) => [`f${place}`, shaped(members.get(name), own)]),
  );
}

export function jsonAs(text: string, shapeText: string): string | null {
  const shape = JSON.parse(shapeText) as JsonShape;
  if (/^[ \t\r\n]*$/.test(text)) return null;
  const json = readJson(text);
  if (json === undefined && !/^\s*[a-z<]/i.test(text)) unfollowed(`read the malformed JSON ${text}`);
  if (json !== undefined && json.kind !== "null") return JSON.stringify(shaped(json, shape));
  const isStruct = typeof shape === "object" && "struct" in shape;
  return isStruct ? JSON.stringify(shaped({ kind: "object", members: [] }, shape)) : null;
}
