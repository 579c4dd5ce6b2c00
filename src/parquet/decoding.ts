// How one data file is read as a table's columns, from what its footer says.
import type { FileMetaData } from "hyparquet";
import { UnsupportedFeatureError } from "../errors.js";
import { CHANGE_TYPE } from "../table/feed.js";
import { allFields, childrenOf, type Field, foldName, isPrimitive } from "../table/schema.js";
import type { ReadLayout } from "../table/snapshot.js";
import { type Calendars, calendarsOf, GREGORIAN } from "./calendar-markers.js";
import { type ChunkQuirks, chunkQuirks } from "./chunk-quirks.js";
import { type Correction, correctionFor, type Corrections } from "./corrections.js";
import {
  allStored,
  findStored,
  namesAgreeWithIds,
  pairsWithin,
  type StoredField,
  storedFieldsOf,
  type StoredPair,
  withAliases,
  withMappedIds,
} from "./stored-fields.js";
import { storedTypeOf } from "./stored-types.js";

export interface Decoding {
  readonly layout: ReadLayout;
  /** With the ids that the table's name mapping gives them. */
  readonly fields: readonly StoredField[];
  /** Whether `read_parquet` can fit the file to the schema by itself. */
  readonly fits: boolean;
  readonly corrections: Corrections;
  /** By column id: the places of variants that may hold NULL, which DuckDB would not tell from their own null. */
  readonly nullableVariants: ReadonlyMap<number, readonly number[]>;
  /** Equal for two files exactly when one scan can read all the columns of both. */
  readonly id: string;
}

function identifiedFields(metadata: FileMetaData, layout: ReadLayout, location: string): StoredField[] {
  const { findColumnsBy, schema, nameMapping } = layout;
  const given = storedFieldsOf(metadata);
  if (findColumnsBy === "name") return withAliases(given, schema);
  if (given.some(({ id }) => id !== undefined)) return given;
  if (nameMapping) return withMappedIds(given, nameMapping);
  throw new UnsupportedFeatureError(`${location} has no field ids, and the table has no name mapping`);
}

function hasNamesakes(fields: readonly StoredField[]): boolean {
  return fields.length > 1 && new Set(fields.map(({ name }) => foldName(name))).size < fields.length;
}

/** Without any of a struct's wanted fields, DuckDB cannot tell where the struct is NULL. */
function sharesNoField({ field: { type }, stored }: StoredPair, byId: boolean): boolean {
  return (
    type.kind === "struct" && !childrenOf(type).some((inner) => findStored(stored.children, inner, byId))
  );
}

function fitsSchema(
  fields: readonly StoredField[],
  pairs: readonly StoredPair[],
  layout: ReadLayout,
): boolean {
  const { findColumnsBy, schema } = layout;
  const isPlain = ({ isLegacy, alias, id, element, children }: StoredField): boolean =>
    !isLegacy && alias === undefined && id === element.field_id && !hasNamesakes(children);
  const isMisshapen = ({ field: { type }, stored }: StoredPair): boolean =>
    stored.kind !== (isPrimitive(type) ? "primitive" : type.kind);
  return (
    !hasNamesakes(fields) &&
    allStored(fields).every(isPlain) &&
    !pairs.some((pair) => isMisshapen(pair) || sharesNoField(pair, findColumnsBy !== "name")) &&
    (findColumnsBy !== "both" || namesAgreeWithIds(fields, schema)) &&
    !allFields(schema).some(({ storedAs }) => storedAs === "variant")
  );
}

/** All of a footer that bears on how the file is decoded. */
interface FooterTraits {
  readonly quirks: ReadonlyMap<number, ChunkQuirks>;
  readonly calendars: Calendars;
}

function newDecoding(
  fields: readonly StoredField[],
  layout: ReadLayout,
  { quirks, calendars }: FooterTraits,
): Decoding {
  const byId = layout.findColumnsBy !== "name";
  const corrections = new Map<number, Correction>();
  const nullableVariants = new Map<number, number[]>();
  const pairs = layout.schema.flatMap((column) =>
    pairsWithin(column, findStored(fields, column, byId), byId).map((pair) => ({ ...pair, column })),
  );
  for (const { column, field, stored } of pairs) {
    if (field.storedAs === "variant") {
      if (
        isDecodedByDuckDb(stored) &&
        stored.children.some(({ place }) => quirks.get(place)?.mayBeNullVariant)
      )
        nullableVariants.set(column.id, [...(nullableVariants.get(column.id) ?? []), stored.place]);
    } else if (isPrimitive(field.type) && stored.kind === "primitive") {
      const own = quirks.get(stored.place);
      if (field.storedAs === "void" && !own?.unsupported) continue;
      const correction = correctionFor(storedTypeOf(stored.element), own, field.type, calendars);
      if (correction) corrections.set(field.id, correction);
    }
  }
  const fits = fitsSchema(fields, pairs, layout);
  const id = JSON.stringify([fits || fields, [...corrections]]);
  return { layout, fields, fits, corrections, nullableVariants, id };
}

/** Numbers decodings, alike exactly where one scan can read these columns by both. */
export function scanKinds(columns: readonly Field[]): (decoding: Decoding | undefined) => number {
  const fields = allFields(columns);
  const byText = new Map<string, number>();
  const byDecoding = new Map<Decoding, number>();
  return (decoding) => {
    if (!decoding) return -1;
    const known = byDecoding.get(decoding);
    if (known !== undefined) return known;
    const corrections = fields.map(({ id }) => decoding.corrections.get(id));
    const text = JSON.stringify([decoding.fits || decoding.fields, corrections]);
    const kind = byText.get(text) ?? byText.size;
    byText.set(text, kind);
    byDecoding.set(decoding, kind);
    return kind;
  };
}

/** A table's files are mostly alike, and one decoding for each would take much memory. */
const decodings = new WeakMap<ReadLayout, Map<string, Decoding>>();

export function decodingOf(metadata: FileMetaData, layout: ReadLayout, location: string): Decoding {
  const quirks = chunkQuirks(metadata);
  const calendars = layout.rebasesCalendars ? calendarsOf(metadata) : GREGORIAN;
  const key = JSON.stringify([metadata.schema, [...quirks], calendars]);
  const known = decodings.get(layout) ?? new Map<string, Decoding>();
  const decoding =
    known.get(key) ??
    newDecoding(identifiedFields(metadata, layout, location), layout, { quirks, calendars });
  decodings.set(layout, known.set(key, decoding));
  const hiding = decoding.fits
    ? undefined
    : decoding.fields.find(({ name }) => /^file_(index|row_number)$/i.test(name));
  if (!hiding) return decoding;
  throw new UnsupportedFeatureError(
    `A column called "${hiding.name}" is not supported in ${location}, whose fields are laid out or named otherwise than the table's`,
  );
}

export function isShredded({ children }: StoredField): boolean {
  return children.some(({ name }) => name === "typed_value");
}

/** It leaves any other variant as a struct of two blobs. */
export function isDecodedByDuckDb(variant: StoredField): boolean {
  return variant.element.logical_type?.type === "VARIANT" || isShredded(variant);
}

/** Whether the file holds values of a column or field that the table no longer has. */
export function hasDroppedFields({ fields, layout }: Decoding): boolean {
  const { schema, lineage, findColumnsBy } = layout;
  const byId = findColumnsBy !== "name";
  const pairs = [...schema, ...(lineage ? [lineage.rowId, lineage.rowVersion] : [])].flatMap((column) =>
    pairsWithin(column, findStored(fields, column, byId), byId),
  );
  const used = new Set(pairs.flatMap(({ field, stored }) => (field.storedAs ? allStored([stored]) : stored)));
  // Delta's change files have it, and so do Spark's data files while the change feed is on.
  const isChangeType = ({ name, id }: StoredField): boolean => name === CHANGE_TYPE && id === undefined;
  return allStored(fields.filter((stored) => !isChangeType(stored))).some((stored) => !used.has(stored));
}

/** The file's names for these columns. Change files have one that is found by name, however the table's are. */
export function storedNamesOf({ fields, layout }: Decoding, columns: readonly Field[]): Set<string> {
  const find = (column: Field): StoredField | undefined =>
    findStored(fields, column, layout.findColumnsBy !== "name") ?? findStored(fields, column, false);
  return new Set(columns.flatMap((column) => find(column)?.name ?? []));
}
