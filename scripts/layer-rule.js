// An ESLint rule that holds the imports of src/ to its layers.
import path from "node:path";
import { fileURLToPath } from "node:url";

const SRC = fileURLToPath(new URL("../src", import.meta.url));

/** Top to bottom. Folders on one line are peers, and do not import each other. */
const LAYERS = [
  ["cli", "bridge"],
  ["index"],
  ["api"],
  ["mirror"],
  ["streaming"],
  ["write", "maintenance", "changes"],
  ["bind", "cluster"],
  ["sql", "tasks"],
  ["key-index", "sources"],
  ["scan", "catalogs"],
  ["formats", "commit"],
  ["duckdb", "parquet", "kms"],
  ["storage"],
  ["table"],
  ["util"],
  ["errors"],
];

const FORMAT_NEUTRAL = [
  "streaming",
  "write",
  "maintenance",
  "changes",
  "cluster",
  "tasks",
  "key-index",
  "scan",
];

/** Why a downward import is still refused, if it is. */
function barOn(from, to) {
  if (FORMAT_NEUTRAL.includes(from) && ["formats", "catalogs"].includes(to))
    return `${from}/ never asks which format it has; use the interfaces of table/.`;
  if (["formats", "catalogs"].includes(from) && to === "duckdb")
    return "Formats reach Parquet through the interface in table/, not through duckdb/.";
  return undefined;
}

function placeOf(file) {
  const [top, second, ...deeper] = path.relative(SRC, file).split(path.sep);
  const layer = top.replace(/\.[jt]s$/, "");
  return {
    layer,
    depth: LAYERS.findIndex((names) => names.includes(layer)),
    format: layer === "formats" && deeper.length > 0 ? second : undefined,
  };
}

function faultOf(file, specifier) {
  const from = placeOf(file);
  if (specifier.startsWith("@duckdb/") && from.layer !== "duckdb") return "Only duckdb/ imports DuckDB.";
  if (!specifier.startsWith(".")) return undefined;
  const to = placeOf(path.resolve(path.dirname(file), specifier));
  const stranger = [from, to].find((place) => place.depth < 0);
  if (stranger) return `"${stranger.layer}" is not a layer; see scripts/layer-rule.js.`;
  if (from.format && to.format && from.format !== to.format) return "The formats never import each other.";
  if (from.layer === to.layer) return undefined;
  if (to.depth <= from.depth) return `Imports point down, and ${to.layer} is not below ${from.layer}.`;
  return barOn(from.layer, to.layer);
}

export const layerRule = {
  meta: { type: "problem", schema: [] },
  create(context) {
    function check({ source }) {
      if (!source) return;
      const message =
        typeof source.value === "string"
          ? faultOf(context.filename, source.value)
          : "Import by a plain string, so that its layer can be checked.";
      if (message) context.report({ node: source, message });
    }
    return {
      ImportDeclaration: check,
      ImportExpression: check,
      ExportAllDeclaration: check,
      ExportNamedDeclaration: check,
      TSImportType: check,
    };
  },
};
