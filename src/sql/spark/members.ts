// Taking structs apart, and putting them together.
import { quoteName, quoteText } from "../../duckdb/quote.js";
import { present } from "../../errors.js";
import { repeatedName, requireNamed } from "../../table/schema.js";
import { refuse } from "./refusal.js";
import { typeName } from "./types.js";
import { castSql, derived, mapped, shared, total, type Value } from "./value.js";

export interface NamedValue {
  readonly name: string;
  readonly value: Value;
}

export function memberOf(parent: Value, place: number): Value {
  const { name, type } = present(parent.type.kind === "struct" ? parent.type.fields[place] : undefined);
  // Pruning knows a field only by its dotted name.
  const isPath = /^\w+\."[^"]*"(\."[^"]*")*$|^"[^"]*"(\."[^"]*")+$/.test(parent.sql);
  if (isPath) return { sql: `${parent.sql}.${quoteName(name)}`, type, canFail: false, isAtom: true };
  return {
    ...total(type, [parent], (sql) => `struct_extract(${sql}, ${quoteText(name)})`),
    isAtom: parent.isAtom,
  };
}

/** `parent.name`. Of an array of structs, it is an array. */
export function fieldOf(parent: Value, name: string): Value {
  const { type } = parent;
  if (type.kind === "list" && type.element.kind === "struct")
    return mapped(parent, type.element, (element) => fieldOf(element, name));
  if (type.kind === "map" && type.key.kind === "string")
    return total(type.value, [parent], (sql) => `map_extract_value(${sql}, ${quoteText(name)})`);
  if (type.kind !== "struct") return refuse(`the field .${name} of ${typeName(type)}`);
  return memberOf(parent, type.fields.indexOf(requireNamed(type.fields, name, "The struct")));
}

/** A NULL inside an array, a map or a struct needs the type that stands in for none. */
export function typedSql({ sql, type }: Value): string {
  return type.kind === "void" ? castSql("NULL", { kind: "int" }) : sql;
}

export function packed(members: readonly NamedValue[]): Value {
  const repeated = repeatedName(members.map(({ name }) => name));
  if (repeated !== undefined || members.length === 0)
    refuse(
      repeated === undefined ? "a struct without fields" : `a struct with two fields named "${repeated}"`,
    );
  return derived(
    `struct_pack(${members.map(({ name, value }) => `${quoteName(name)} := ${typedSql(value)}`).join(", ")})`,
    { kind: "struct", fields: members.map(({ name, value }) => ({ name, type: value.type })) },
    members.map(({ value }) => value),
  );
}

/** Another struct in the place of one, unless that is NULL. */
export function repacked(struct: Value, build: (whole: Value) => NamedValue[]): Value {
  return shared(struct, (whole) => {
    const made = packed(build(whole));
    return derived(`CASE WHEN ${whole.sql} IS NOT NULL THEN ${made.sql} END`, made.type, [made]);
  });
}
