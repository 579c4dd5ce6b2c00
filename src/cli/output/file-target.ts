// The flags that send rows to a file.
import path from "node:path";
import type { Arguments, Flags } from "../arguments.js";
import { UsageError } from "../failures.js";
import { CSV_TEXTS, type CsvText } from "./csv.js";

const EXTENSIONS = {
  parquet: [".parquet"],
  arrow: [".arrow", ".feather"],
  csv: [".csv"],
  jsonl: [".jsonl", ".ndjson"],
};

export type OutputFormat = keyof typeof EXTENSIONS;

const FORMATS = Object.keys(EXTENSIONS) as OutputFormat[];

export const OUTPUT_FLAGS: Flags = {
  output: { value: "FILE", option: false, help: "Write the rows to a .parquet, .arrow, .csv or .jsonl file" },
  "output-format": {
    value: "FORMAT",
    option: false,
    help: "parquet, arrow, csv or jsonl, if the name does not say",
  },
  "csv-text": {
    value: "MODE",
    option: false,
    help: "guarded (the default) disarms formulas; or exact, or spreadsheet",
  },
};

export interface FileTarget {
  readonly path: string;
  readonly format: OutputFormat;
  readonly csvText: CsvText;
}

/** Undefined if the rows are printed. */
export function fileTarget(args: Arguments): FileTarget | undefined {
  const file = args.text("output");
  if (file === undefined) {
    const needless = Object.keys(OUTPUT_FLAGS).find((flag) => args.has(flag));
    if (needless !== undefined) throw new UsageError(`--${needless} needs --output.`);
    return undefined;
  }
  if (file === "-" || file === "" || /^\w{2,}:\/\//.test(file))
    throw new UsageError("--output takes a file on the local disk.");
  const format = args.has("output-format")
    ? (args.choice("output-format", FORMATS) as OutputFormat)
    : FORMATS.find((own) => EXTENSIONS[own].includes(path.extname(file).toLowerCase()));
  if (!format)
    throw new UsageError(
      `The name ${file} does not say its format. End it in .parquet, .arrow, .csv or .jsonl, or give --output-format.`,
    );
  if (args.has("csv-text") && format !== "csv") throw new UsageError("--csv-text is for a CSV file.");
  return {
    path: file,
    format,
    csvText: args.has("csv-text") ? (args.choice("csv-text", CSV_TEXTS) as CsvText) : "guarded",
  };
}
