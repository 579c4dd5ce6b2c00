// What a footer's statistics say of each row group, in the terms by which files are pruned.
import { isDeepStrictEqual } from "node:util";
import { parquetMetadata } from "hyparquet/src/metadata.js";
import { present } from "../errors.js";
import { ANY_VALUE, type ValueRange } from "../table/bounds.js";
import type { Summary } from "../table/files.js";
import { isFloating, type Leaf } from "../table/schema.js";
import { chunkMetrics } from "./chunk-metrics.js";
import { chunkedFile } from "./chunks.js";
import type { Decoding } from "./decoding.js";
import { findStored } from "./stored-fields.js";
import { storedTypeOf } from "./stored-types.js";

/** Undefined unless it is a column that is stored in the table's very type and unit, so that its bounds are its values. */
function placeOf({ fields, layout, corrections }: Decoding, { path, field, type }: Leaf): number | undefined {
  const stored = path.length === 1 ? findStored(fields, field, layout.findColumnsBy !== "name") : undefined;
  if (stored?.kind !== "primitive" || corrections.has(field.id) || isFloating(type)) return undefined;
  const { logical_type: logical, converted_type: converted } = stored.element;
  const hasUnit = type.kind === "time" || type.kind.startsWith("timestamp");
  const isExact =
    isDeepStrictEqual(storedTypeOf(stored.element).type, type) &&
    !converted?.startsWith("UINT") &&
    (!hasUnit || (logical !== undefined && "unit" in logical && logical.unit === "MICROS"));
  return isExact ? stored.place : undefined;
}

/** The file's writer must be a trusted one. */
export function groupSummaries(footer: Uint8Array, decoding: Decoding, name: string): Summary[] {
  const metadata = parquetMetadata(footer, { geoparquet: false });
  const { shape, groups } = chunkedFile({ path: name, name, sizeBytes: Infinity }, { metadata, footer });
  return groups.map(({ chunks, rows }) => ({
    partitionRanges: () => [],
    columnRange(leaf): ValueRange {
      const place = placeOf(decoding, leaf);
      if (place === undefined) return ANY_VALUE;
      const chunk = present(chunks[shape.leaves.findIndex((own) => own.place === place)]);
      const { lower, upper, nullCount } = chunkMetrics([chunk], leaf.type);
      return { lower, upper, mayBeNull: nullCount !== 0, mayBeSet: nullCount !== rows };
    },
  }));
}
