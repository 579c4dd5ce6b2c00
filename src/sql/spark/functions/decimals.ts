// Decimal arithmetic: computed exactly in 38 digits, then rounded half up to the type that Spark gives it.
import { castText } from "../../../duckdb/literals.js";
import { decimal, type DecimalType, MAX_PRECISION, typeName, wholeDigits } from "../types.js";
import { castSql, failure } from "../value.js";

export type ArithmeticSymbol = "+" | "-" | "*" | "/" | "%";
type Build = (left: string, right: string) => string;

const MIN_ADJUSTED_SCALE = 6;

function adjusted(whole: number, scale: number): DecimalType {
  const kept = Math.min(scale, Math.max(MAX_PRECISION - whole, MIN_ADJUSTED_SCALE));
  return decimal(Math.min(whole + kept, MAX_PRECISION), kept);
}

function resultType(symbol: ArithmeticSymbol, left: DecimalType, right: DecimalType): DecimalType {
  const [leftWhole, rightWhole] = [wholeDigits(left), wholeDigits(right)];
  const scale = Math.max(left.scale, right.scale);
  switch (symbol) {
    case "*":
      return adjusted(leftWhole + rightWhole + 1, left.scale + right.scale);
    case "/":
      return adjusted(
        leftWhole + right.scale,
        Math.max(MIN_ADJUSTED_SCALE, left.scale + right.precision + 1),
      );
    case "%":
      return adjusted(Math.min(leftWhole, rightWhole), scale);
    default:
      return adjusted(Math.max(leftWhole, rightWhole) + 1, scale);
  }
}

function widest(sql: string, scale: number): string {
  return castSql(sql, decimal(MAX_PRECISION, scale));
}

/** DuckDB divides decimals as doubles. This divides their digits, to one place more than rounding keeps. */
function quotient(left: DecimalType, right: DecimalType, result: DecimalType): Build | undefined {
  const scale = result.scale + 1;
  const shift = scale - left.scale + right.scale;
  if (scale > MAX_PRECISION || shift > MAX_PRECISION) return undefined;
  const digits = (sql: string): string => `CAST(replace(CAST(${sql} AS VARCHAR), '.', '') AS HUGEINT)`;
  const unit = castText(`0.${"1".padStart(scale, "0")}`, decimal(MAX_PRECISION, scale));
  return (a, b) => `${widest(`${digits(a)} * ${10n ** BigInt(shift)} // ${digits(b)}`, 0)} * ${unit}`;
}

function exact(symbol: ArithmeticSymbol, left: DecimalType, right: DecimalType): Build | undefined {
  if (symbol === "*") {
    if (left.scale + right.scale > MAX_PRECISION) return undefined;
    return (a, b) => `${widest(a, left.scale)} * ${widest(b, right.scale)}`;
  }
  const scale = Math.max(left.scale, right.scale);
  return (a, b) => `${widest(a, scale)} ${symbol} ${widest(b, scale)}`;
}

function rounded(symbol: ArithmeticSymbol, compute: Build, type: DecimalType): Build {
  const message = `? ${symbol} ? overflows ${typeName(type)}, or needs more than ${MAX_PRECISION} digits before rounding`;
  return (a, b) =>
    `coalesce(TRY(${castSql(compute(a, b), type)}), ${failure("INVALID_VALUE", message, a, b)})`;
}

/** Undefined if no exact result of these types fits. */
export function decimalArithmetic(
  symbol: ArithmeticSymbol,
  left: DecimalType,
  right: DecimalType,
): { type: DecimalType; build: Build } | undefined {
  const type = resultType(symbol, left, right);
  const compute = symbol === "/" ? quotient(left, right, type) : exact(symbol, left, right);
  if (!compute) return undefined;
  return { type, build: rounded(symbol, compute, type) };
}

export function decimalQuotient(left: DecimalType, right: DecimalType, type: DecimalType): Build | undefined {
  const compute = quotient(left, right, type);
  return compute && rounded("/", compute, type);
}
