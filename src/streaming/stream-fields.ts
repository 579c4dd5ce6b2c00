// The fields of a stream's rows that are no columns: those that the options name, and misspelled ones.
import { propertiesOf } from "../duckdb/js-values.js";
import { Sql } from "../sql/sql.js";
import { findNamed, foldName, type Schema } from "../table/schema.js";
import { getOrCreate } from "../util/collections.js";
import { primitiveText } from "../util/json.js";
import { isNearMiss } from "../util/suggestion.js";
import { badEvent } from "./events.js";
import type { StreamSettings } from "./target.js";

function textOf(sql: unknown): string {
  return sql instanceof Sql ? [...sql.parts, ...sql.values.map(textOf)].join(" ") : "";
}

/** Whether `deleteWhen` may name the field. A false yes costs nothing, so it is not parsed. */
export function mentions({ deleteWhen = "" }: StreamSettings, field: string): boolean {
  const bare = (text: string): string => foldName(text).replaceAll(/["`]/g, "");
  const condition = bare(typeof deleteWhen === "string" ? deleteWhen : textOf(deleteWhen));
  return bare(field) !== "" && field.isWellFormed() && condition.includes(bare(field));
}

/** The fields that say where an event is, by their paths and by the first step of each. */
export function offsetFields({ offset, partition, topic }: StreamSettings): string[] {
  return [offset, partition, topic].flatMap((path) =>
    typeof path === "string" ? [path, path.split(".")[0] ?? ""] : [],
  );
}

/** Refuses a row with a field such as `e_mail` and none for `email`, since it would clear that column. */
export function misspellingCheck(schema: Schema, options: StreamSettings): (row: object) => void {
  if (options.evolveSchema) return () => undefined;
  const meant = [
    ...schema,
    ...[...(options.exclude ?? []), ...offsetFields(options)].map((name) => ({ name })),
  ];
  const resembled = new Map<string, Schema>();
  const columnsLike = (field: string): Schema =>
    getOrCreate(resembled, field, () =>
      findNamed(meant, field) || mentions(options, field)
        ? []
        : schema.filter(({ name }) => isNearMiss(field, name)),
    );
  return (row) => {
    const fields = propertiesOf(row);
    for (const [field, value] of fields) {
      const lacking = columnsLike(field).find(
        ({ name }) => !fields.some(([own]) => foldName(own) === foldName(name)),
      );
      if (lacking && value !== undefined)
        throw badEvent(
          `It has the field "${field}", and none for the column "${lacking.name}". If that is no misspelling, give the field in exclude (--exclude)`,
        );
    }
  };
}

/** Refuses a row with more decimal places than its column has, as after the source's column was given more. */
export function roundingCheck(schema: Schema): (row: object) => void {
  const scales = new Map(
    schema.flatMap(({ name, type }) =>
      type.kind === "decimal" ? [[foldName(name), type.scale] as const] : [],
    ),
  );
  return (row) => {
    for (const [field, value] of scales.size > 0 ? propertiesOf(row) : []) {
      const scale = scales.get(foldName(field)) ?? Infinity;
      const [, places = ""] = /\.(\d*[1-9])0*$/.exec(primitiveText(value) ?? "") ?? [];
      if (places.length > scale)
        throw badEvent(
          `Its field "${field}" has ${places.length} decimal places, and the column only ${scale}`,
        );
    }
  };
}
