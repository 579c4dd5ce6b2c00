// Every function and operator that is translated.
import { suggestion } from "../../../util/suggestion.js";
import { cast } from "../casts.js";
import { refuse } from "../refusal.js";
import { type SparkType, TYPES_BY_NAME } from "../types.js";
import { derived, type Value } from "../value.js";
import { AGGREGATES, WINDOW_FUNCTIONS } from "./aggregates.js";
import { ARITHMETIC } from "./arithmetic.js";
import { ARRAYS } from "./arrays.js";
import { type Rule, upTo } from "./call.js";
import { DATE_PATTERNS } from "./date-patterns.js";
import { HASHES } from "./hashes.js";
import { JSON_FUNCTIONS } from "./json.js";
import { LAMBDAS } from "./lambdas.js";
import { LOGIC } from "./logic.js";
import { MAPS } from "./maps.js";
import { MATH } from "./math.js";
import { MOMENT_ARITHMETIC } from "./moment-arithmetic.js";
import { CLOCKS, MOMENTS } from "./moments.js";
import { PATTERNS } from "./patterns.js";
import { STRINGS } from "./strings.js";

/** Unlike a coercion, a written cast hides a literal or a CHAR(n) column, even if the type stays. */
export function writtenCast(value: Value, to: SparkType, isTry = false): Value {
  const result = cast({ ...value, isConstant: false }, to, isTry);
  return { ...derived(result.sql, to, [result]), isAtom: result.isAtom };
}

/** Such as `date(x)`. */
const CASTS = Object.fromEntries(
  [...TYPES_BY_NAME]
    .filter(([name]) => /^(BOOLEAN|\w*INT|FLOAT|DOUBLE|STRING|BINARY|DATE|TIMESTAMP)$/.test(name))
    .map(([name, type]) => [name.toLowerCase(), upTo(1, (call) => writtenCast(call.any(0), type))]),
);

const GROUPS = {
  Conditionals: LOGIC,
  Casts: CASTS,
  Numbers: { ...ARITHMETIC, ...MATH },
  Strings: STRINGS,
  Patterns: PATTERNS,
  "Dates and times": { ...CLOCKS, ...MOMENTS, ...MOMENT_ARITHMETIC, ...DATE_PATTERNS },
  "Arrays, maps and structs": { ...ARRAYS, ...MAPS },
  Lambdas: LAMBDAS,
  JSON: JSON_FUNCTIONS,
  "Hashes and bytes": HASHES,
};

export const RULES = new Map<string, Rule>(Object.values(GROUPS).flatMap((rules) => Object.entries(rules)));

/** By the heading under which the docs list them. */
export function functionNames(): Record<string, string[]> {
  const groups: Record<string, object> = { ...GROUPS, Aggregates: AGGREGATES, Windows: WINDOW_FUNCTIONS };
  return Object.fromEntries(
    Object.entries(groups).map(([heading, rules]) => [
      heading,
      Object.keys(rules)
        .filter((name) => /^[a-z]/.test(name))
        .sort(),
    ]),
  );
}

export function requireKnownFunction(name: string): void {
  const isKnown =
    RULES.has(name) || [AGGREGATES, WINDOW_FUNCTIONS].some((rules) => Object.hasOwn(rules, name));
  if (!isKnown && name !== "struct" && name !== "typeof")
    refuse(`the function ${name}`, suggestion(name, Object.values(functionNames()).flat()));
}
