// CHAR and VARCHAR are strings in the schema. A column's metadata spells its whole type again, with the lengths.
import { childrenOf, type Field, withChildren } from "../../table/schema.js";

export const RAW_TYPE = "__CHAR_VARCHAR_TYPE_STRING";

const SPARK_NAMES: Readonly<Record<string, string>> = {
  byte: "tinyint",
  short: "smallint",
  long: "bigint",
  timestamp: "timestamp_ntz",
  timestamptz: "timestamp",
};

export function printRawType({ type, textLength }: Field): string {
  if (textLength) return `${textLength.isPadded ? "char" : "varchar"}(${textLength.limit})`;
  if (type.kind === "decimal") return `decimal(${type.precision},${type.scale})`;
  const parts = childrenOf(type).map((child) => {
    const name = /^\w+$/.test(child.name) ? child.name : `\`${child.name.replaceAll("`", "``")}\``;
    return (type.kind === "struct" ? `${name}:` : "") + printRawType(child);
  });
  if (parts.length === 0) return SPARK_NAMES[type.kind] ?? type.kind;
  return `${type.kind === "list" ? "array" : type.kind}<${parts.join(",")}>`;
}

/** The column with its lengths, or undefined if the text does not describe it. */
export function withTextLengths(column: Field, rawType: string): Field | undefined {
  let rest = rawType;
  const take = (pattern: RegExp): string[] | undefined => {
    const match = pattern.exec(rest);
    rest = rest.slice(match?.[0].length);
    return match ?? undefined;
  };
  const visit = (field: Field): Field | undefined => {
    const children = childrenOf(field.type);
    if (children.length === 0) {
      const [, name, limit] = take(/^(\w+)(?:\((\d+)(?:, ?\d+)?\))?/) ?? [];
      if (name !== "char" && name !== "varchar") return name === undefined ? undefined : field;
      const textLength = { limit: Number(limit), isPadded: name === "char" };
      return field.type.kind === "string" && limit !== undefined ? { ...field, textLength } : undefined;
    }
    const visited = children.flatMap((child, index) => {
      if (!take(index === 0 ? /^(struct|array|map)</ : /^,/)) return [];
      if (field.type.kind !== "struct") return visit(child) ?? [];
      const [, quoted, bare] = take(/^(?:`((?:[^`]|``)*)`|([^:]*)):/) ?? [];
      return (quoted?.replaceAll("``", "`") ?? bare) === child.name ? (visit(child) ?? []) : [];
    });
    return visited.length === children.length && take(/^>/) ? withChildren(field, visited) : undefined;
  };
  const described = visit(column);
  return rest === "" ? described : undefined;
}
