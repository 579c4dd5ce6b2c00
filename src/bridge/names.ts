// Options go by Python's names there. They are checked by the library's rules alone, so the two cannot drift apart.
import { OPTION_RULES } from "../api/options.js";
import { isPlainObject } from "../duckdb/js-values.js";

/** Those whose values are options too, at so many levels below. All other keys are the user's own. */
const NESTED = new Map(
  Object.entries({
    s3: 1,
    azure: 1,
    gcs: 1,
    credentials: 1,
    txn: 1,
    version: 1,
    from: 1,
    to: 1,
    tagVersion: 1,
    catalogs: 2,
  }),
);

function libraryName(name: string): string {
  // One that Python has as a keyword ends in an underscore.
  return name.replace(/_$/, "").replace(/(?<=[a-z\d])_([a-z])/g, (_, letter: string) => letter.toUpperCase());
}

function pythonName(name: string): string {
  return name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
}

function below(value: unknown, levels: number | undefined): unknown {
  if (levels === undefined || !isPlainObject(value)) return value;
  if (levels === 1) return libraryOptions(value);
  return Object.fromEntries(Object.entries(value).map(([name, own]) => [name, below(own, levels - 1)]));
}

/** None stands for an option that is not given. */
export function libraryOptions(given: Readonly<Record<string, unknown>>): Record<string, unknown> {
  return Object.fromEntries(
    Object.entries(given).map(([key, value]) => [
      libraryName(key),
      below(value ?? undefined, NESTED.get(libraryName(key))),
    ]),
  );
}

const CAMEL_CASED = new Set([
  ...Object.values(OPTION_RULES).flatMap((rules) => Object.keys(rules)),
  ...["createTable", "openTable", "dropTable", "accessKeyId", "secretAccessKey", "snapshotId"],
]);

/** A message, with options as Python spells them, and without the command line's flags. */
export function inPythonTerms(message: string, code: string): string {
  // In other errors, what is quoted is the user's own.
  const words = code === "INVALID_OPTION" ? /\b[a-z]+[A-Z]\w*/g : /"[^"]*"|'[^' ]*'|\b[a-z]+[A-Z]\w*/g;
  return message
    .replace(/^"(\w+)"(?= is not an option)/, pythonName)
    .replace(words, (word) => (CAMEL_CASED.has(word) ? pythonName(word) : word))
    .replace(/ \((\w+ )?--[a-z-]+( [^)]*)?\)/g, "")
    .replace(/(?<=It takes: .*), signal\b/, "");
}
