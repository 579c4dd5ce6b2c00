// Which columns the files of one source may differ in.
import { foldName } from "../table/schema.js";
import { unreadable } from "./read-options.js";

export interface ColumnRules {
  /** Those of the table that the rows are bound for. */
  readonly tableColumns?: readonly string[];
  /** Whether the table takes on new columns, so that only some of the files need have those. */
  readonly addsColumns?: boolean;
}

interface NamedColumns {
  readonly name: string;
  readonly columns: readonly string[];
}

/**
 * The widest file's columns. An export may have gained some, which are then NULL in the other files' rows. But such a
 * NULL must not replace a value, and a renamed column or a manifest must not pass for new columns.
 */
export function commonColumns(
  files: readonly NamedColumns[],
  { tableColumns = [], addsColumns }: ColumnRules,
): readonly string[] {
  const widest = files.reduce((best, file) => (file.columns.length > best.columns.length ? file : best));
  const [known, stored] = [new Set(widest.columns.map(foldName)), new Set(tableColumns.map(foldName))];
  for (const { name, columns } of files) {
    const surplus = columns.find((column) => !known.has(foldName(column)));
    if (surplus !== undefined)
      throw unreadable(
        name,
        `it has the column "${surplus}", unlike ${widest.name}. Name the files that belong together with a glob`,
      );
    const own = new Set(columns.map(foldName));
    const lacking = widest.columns.filter((column) => !own.has(foldName(column)));
    const needed = lacking.find((column) => stored.has(foldName(column)));
    if (needed === undefined && (addsColumns || lacking.length === 0)) continue;
    const advice = needed === undefined ? ", or give evolveSchema (--evolve-schema) to add that column" : "";
    throw unreadable(
      name,
      `it lacks the column "${needed ?? lacking.join('", "')}", unlike ${widest.name}. Write the two kinds of file one after the other${advice}`,
    );
  }
  return widest.columns;
}
