// Partition fields, as Spark spells them.
import { sqlType } from "../duckdb/types.js";
import { invalidSchema } from "../errors.js";
import { acceptsType, type PartitionField, partitionText, type Transform } from "../table/partitioning.js";
import type { SortField } from "../table/row-order.js";
import { findNamed, foldName, leavesOf, repeatedName, type Schema } from "../table/schema.js";
import { Cursor } from "./cursor.js";
import { resolvePath, wholeNumber } from "./ddl.js";
import { tokenize } from "./tokens.js";

function transformCall(cursor: Cursor, name: string): { transform: Transform; names: string[] } {
  const kind = (["identity", "void", "year", "month", "day", "hour", "bucket", "truncate"] as const).find(
    (known) =>
      [known, `${known}s`, { day: "date", hour: "date_hour" }[known as string]].includes(foldName(name)),
  );
  if (!kind) throw invalidSchema(`"${name}" is not a partition transform`);
  if (kind !== "bucket" && kind !== "truncate")
    return { transform: { kind }, names: cursor.path("a column") };
  const size = (): number => wholeNumber(cursor, `The size for ${kind}`, 1, 2 ** 31 - 1);
  // Spark takes the two arguments in either order.
  const leadingSize = cursor.peek()?.kind === "number" ? size() : undefined;
  if (leadingSize) cursor.expect(",");
  const names = cursor.path("a column");
  if (!leadingSize) cursor.expect(",");
  return { transform: { kind, size: leadingSize ?? size() }, names };
}

export function partitionField(schema: Schema, text: string, verb = "partition"): PartitionField {
  let parsed: { transform: Transform; names: string[] } = { transform: { kind: "identity" }, names: [text] };
  if (!findNamed(schema, text)) {
    const cursor = new Cursor(tokenize(text));
    const names = cursor.path("a column or a transform");
    parsed = cursor.sees("(")
      ? cursor.bracketed(() => transformCall(cursor, names.join(".")))
      : { ...parsed, names };
    cursor.expectEnd();
  }
  const target = resolvePath(schema, parsed.names).at(-1);
  const source = leavesOf(schema).find((leaf) => leaf.field === target);
  if (source && !source.field.storedAs && acceptsType(parsed.transform, source.type))
    return { source, transform: parsed.transform };
  throw invalidSchema(
    `Cannot ${verb} by ${text}, since the column is ${target ? (target.storedAs?.toUpperCase() ?? sqlType(target.type)) : "absent"}`,
  );
}

export function parsePartitioning(schema: Schema, texts: readonly string[]): PartitionField[] {
  return checkPartitioning(texts.map((text) => partitionField(schema, text)));
}

export function checkPartitioning(fields: PartitionField[]): PartitionField[] {
  const repeated = repeatedName(fields.map(partitionText));
  if (repeated !== undefined) throw invalidSchema(`The table is partitioned by ${repeated} twice`);
  return fields;
}

/** Such as `day(ts) DESC NULLS LAST`. As in Spark, NULL is lowest unless that is said. */
export function parseSortField(schema: Schema, text: string): SortField {
  const [, field = text, direction = "", nulls = ""] = findNamed(schema, text)
    ? []
    : (/^(.*?)(?:\s+(asc|desc))?(?:\s+nulls\s+(first|last))?$/is.exec(text.trim()) ?? []);
  const isDescending = foldName(direction) === "desc";
  return {
    ...partitionField(schema, field, "sort"),
    isDescending,
    hasNullsFirst: nulls === "" ? !isDescending : foldName(nulls) === "first",
  };
}
