// What of Spark's functions SQL cannot compute exactly.
import { createHash } from "node:crypto";
import { crc32 } from "node:zlib";
import type { TextFunction } from "../text-functions.js";
import { hasher } from "./hashes.js";
import { jsonAs, jsonPath } from "./json.js";
import { SPARK_FUNCTION, type SparkFunction } from "./names.js";
import { floatText, math } from "./numbers.js";

export async function sparkFunctions(): Promise<Record<string, TextFunction>> {
  const functions: Record<SparkFunction, (argument: string, setting: string) => string | null> = {
    error: (message) => {
      throw new Error(message);
    },
    floatText,
    math,
    hash: await hasher(),
    digest: (hex, algorithm) => createHash(algorithm).update(hex, "hex").digest("hex"),
    crc32: (hex) => String(crc32(Buffer.from(hex, "hex"))),
    reverse: (text) => Array.from(text).reverse().join(""),
    jsonPath,
    jsonAs,
  };
  return {
    [SPARK_FUNCTION]: (name, argument, setting) => functions[name as SparkFunction](argument, setting),
  };
}
