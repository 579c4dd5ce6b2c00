import { helperName } from "../quote.js";

/** It takes the name of a computation, its argument and a setting. It is loaded when SQL first names it. */
export const SPARK_FUNCTION = helperName("spark");

/** As DuckDB's error(), for the places that take nothing volatile. */
export const STABLE_ERROR = `${SPARK_FUNCTION}_error`;

export type SparkFunction =
  "error" | "floatText" | "math" | "hash" | "digest" | "crc32" | "reverse" | "jsonPath" | "jsonAs";

/** What `jsonAs` reads a document as. A leaf is the kind of its type. */
export type JsonShape =
  | string
  | { readonly list: JsonShape }
  | { readonly map: JsonShape }
  | { readonly struct: readonly (readonly [string, JsonShape])[] };
