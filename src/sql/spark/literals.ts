import { castText } from "../../duckdb/literals.js";
import { escapeBytes } from "../../table/scalar.js";
import type { PrimitiveType } from "../../table/schema.js";
import { momentLiteral } from "./from-string.js";
import { refuse } from "./refusal.js";
import * as types from "./types.js";
import { atom, type Value } from "./value.js";

export const NULL: Value = atom("NULL", types.VOID);

const INTEGER_TYPES: Readonly<Record<string, readonly (readonly [PrimitiveType, bits: number])[]>> = {
  Y: [[types.BYTE, 8]],
  S: [[types.SHORT, 16]],
  L: [[types.LONG, 64]],
  "": [
    [types.INT, 32],
    [types.LONG, 64],
  ],
};

export function constant(text: string, type: PrimitiveType): Value {
  return atom(castText(text, type), type);
}

export function booleanLiteral(value: boolean): Value {
  return { ...atom(String(value), types.BOOLEAN), literal: value };
}

export function stringLiteral(text: string): Value {
  return { ...constant(text, types.STRING), literal: text };
}

function decimalLiteral(digits: string): Value | undefined {
  const [whole = "", fraction = ""] = digits.replace("-", "").split(".");
  const precision = Math.max(whole.replace(/^0+/, "").length + fraction.length, 1);
  if (digits.includes("E") || precision > types.MAX_PRECISION) return undefined;
  return constant(digits, types.decimal(precision, fraction.length));
}

function readNumber(digits: string, suffix: string): Value | undefined {
  if (suffix === "F" || suffix === "D" || (suffix === "" && digits.includes("E"))) {
    const [type, limit] =
      suffix === "F" ? [types.FLOAT, 3.4028234663852886e38] : [types.DOUBLE, Number.MAX_VALUE];
    return Math.abs(Number(digits)) <= limit ? constant(digits, type) : undefined;
  }
  if (/^-?\d+$/.test(digits)) {
    const value = BigInt(digits);
    const [type] = INTEGER_TYPES[suffix]?.find(([, bits]) => BigInt.asIntN(bits, value) === value) ?? [];
    if (type) return { ...constant(String(value), type), literal: value };
  }
  return suffix === "" || suffix === "BD" ? decimalLiteral(digits) : undefined;
}

export function numberLiteral(text: string): Value {
  const [, digits = "", suffix = ""] = /^(.*?)(BD|[LSYDF])?$/.exec(text.toUpperCase()) ?? [];
  return readNumber(digits, suffix) ?? refuse(`the number ${text}`);
}

/** Such as DATE '2024-01-31' and X'0A'. */
export function typedLiteral(keyword: string, text: string): Value {
  if (keyword === "X" && /^[\da-f]*$/i.test(text)) {
    const bytes = Buffer.from(text.length % 2 === 0 ? text : `0${text}`, "hex");
    return constant(escapeBytes(bytes), types.BINARY);
  }
  const type = types.TYPES_BY_NAME.get(keyword);
  const value = type && types.isMoment(type) ? momentLiteral(text, type) : undefined;
  return value ?? refuse(`the literal ${keyword} '${text}'`);
}
