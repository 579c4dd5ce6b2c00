// Java's text of a float or a double, up to Java 18, on which the engines run that compare partition values as text.
// It reads back exactly, but is not always the shortest that does. A few values of extreme size differ from Java's in the last digit.

const FORMATS = {
  float: { precision: 24, leastExponent: -149 },
  double: { precision: 53, leastExponent: -1074 },
} as const;

type FloatKind = keyof typeof FORMATS;

/** The number `digits * 10 ** exponent`. */
interface Decimal {
  readonly digits: bigint;
  readonly exponent: number;
}

/** As `units * 2 ** exponent`, where one unit is the step to the next value. */
function binaryParts(value: number, kind: FloatKind): { units: bigint; exponent: number } {
  const { precision, leastExponent } = FORMATS[kind];
  const view = new DataView(new ArrayBuffer(8));
  view.setFloat64(0, value);
  const exponent = Math.max(leastExponent, (view.getUint16(0) >> 4) - 1022 - precision);
  return { units: BigInt(value / 2 ** exponent), exponent };
}

/** A whole number that fits a long keeps all digits but those below a quarter of its step. */
function wholeDecimal(value: number, binaryExponent: number): Decimal {
  const exponent = binaryExponent > 2 ? String(2 ** (binaryExponent - 2)).length - 1 : 0;
  const unit = 10n ** BigInt(exponent);
  return { digits: (BigInt(value) + unit / 2n) / unit, exponent };
}

/** Takes digits until cutting or raising the last one stays within half a step. */
function decimalOf(value: number, kind: FloatKind): Decimal {
  const { units, exponent: binaryExponent } = binaryParts(value, kind);
  if (Number.isInteger(value) && value < 2 ** 63) return wholeDecimal(value, binaryExponent);
  const magnitude = Number(value.toExponential(20).split("e")[1]);
  const isScientific = magnitude < -3 || magnitude >= 8;
  const isPowerOfTwo = (units & (units - 1n)) === 0n;
  for (let exponent = magnitude - Number(isScientific); ; exponent--) {
    // All three are scaled alike, so that they are whole.
    const quarterStep = 2n ** BigInt(Math.max(0, binaryExponent)) * 10n ** BigInt(Math.max(0, -exponent));
    const unit = 4n * 2n ** BigInt(Math.max(0, -binaryExponent)) * 10n ** BigInt(Math.max(0, exponent));
    const scaled = 4n * units * quarterStep;
    const margin = isPowerOfTwo ? quarterStep : 2n * quarterStep;
    const [digits, below] = [scaled / unit, scaled % unit];
    const above = unit - below;
    const [mayCut, mayRaise] = [below < margin, above < margin];
    if (!mayCut && !mayRaise) continue;
    const isNearerAbove = above < below || (above === below && digits % 2n === 1n);
    return { digits: mayRaise && (!mayCut || isNearerAbove) ? digits + 1n : digits, exponent };
  }
}

export function javaFloatText(value: number, kind: FloatKind): string {
  if (!Number.isFinite(value)) return String(value);
  if (value < 0 || Object.is(value, -0)) return `-${javaFloatText(-value, kind)}`;
  if (value === 0) return "0.0";
  const decimal = decimalOf(value, kind);
  const magnitude = String(decimal.digits).length - 1 + decimal.exponent;
  const digits = String(decimal.digits).replace(/0+$/, "");
  const withPoint = (text: string, wholeDigits: number): string =>
    `${text.slice(0, wholeDigits).padEnd(wholeDigits, "0")}.${text.slice(wholeDigits) || "0"}`;
  if (magnitude < -3 || magnitude >= 7) return `${withPoint(digits, 1)}E${magnitude}`;
  return magnitude < 0 ? withPoint("0".repeat(-magnitude) + digits, 1) : withPoint(digits, magnitude + 1);
}
