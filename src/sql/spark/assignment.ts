// Spark's ANSI store assignment: how a value becomes a column's.
import { foldName } from "../../table/schema.js";
import { cast, partwise } from "./casts.js";
import { fieldOf, repacked } from "./members.js";
import { invalid, refuse } from "./refusal.js";
import * as types from "./types.js";
import type { Value } from "./value.js";

export interface AssignmentRules {
  /** Whether a struct's fields go by their places, as in an INSERT without BY NAME. */
  readonly isByPosition: boolean;
  /** Delta casts text to any type, and Iceberg does not. */
  readonly castsText: boolean;
  /** For messages. */
  readonly owner: string;
}

function isAssignable(from: types.SparkType, to: types.SparkType, { castsText }: AssignmentRules): boolean {
  if (to.kind === "string") return types.isAtomic(from);
  if (from.kind === "string") return castsText && types.isAtomic(to);
  return (types.isNumeric(from) && types.isNumeric(to)) || (types.isMoment(from) && types.isMoment(to));
}

export function assigned(value: Value, to: types.SparkType, rules: AssignmentRules): Value {
  const from = value.type;
  if (from.kind === "void" || types.isSameType(from, to) || isAssignable(from, to, rules))
    return cast(value, to);
  // Spark has a string for it. The table's own cast checks the text.
  if (from.kind === "string" && to.kind === "opaque" && to.name === "UUID") return value;
  const mismatch = `${types.typeName(from)} to ${rules.owner}, which is ${types.typeName(to)}`;
  if (from.kind === "struct" && to.kind === "struct" && !rules.isByPosition) {
    const namesOf = ({ fields }: typeof to): string =>
      JSON.stringify(fields.map(({ name }) => foldName(name)).sort());
    if (namesOf(from) !== namesOf(to)) refuse(`assigning ${mismatch},`);
    return repacked(value, (whole) =>
      to.fields.map(({ name, type }) => ({ name, value: assigned(fieldOf(whole, name), type, rules) })),
    );
  }
  return (
    partwise(value, to, (part, type) => assigned(part, type, rules)) ??
    invalid(`Cannot assign ${mismatch}. Write a CAST`)
  );
}
