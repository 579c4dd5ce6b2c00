import type { Row } from "../../api/types/values.js";
import { countText } from "../../util/amounts.js";
import type { Invocation } from "../command.js";
import { type Column, factLines, fitColumns, rowLines, tableLines } from "./layout.js";
import { jsonText } from "./values.js";

/** Holds one batch at a time, so that a result need not fit in memory. */
export async function printRows(
  { args, terminal }: Invocation,
  batches: AsyncIterable<readonly Row[]> | Iterable<readonly Row[]>,
): Promise<void> {
  if (args.has("json")) {
    for await (const rows of batches) await terminal.print(rows.map(jsonText));
    return;
  }
  let columns: Column[] | undefined;
  let count = 0;
  for await (const rows of batches) {
    if (rows.length === 0) continue;
    columns ??= await fitColumns(rows);
    await terminal.print(await (count === 0 ? tableLines(rows, columns) : rowLines(columns, rows)));
    count += rows.length;
  }
  await terminal.print([`(${countText(count, "row")})`]);
}

/** One row, downwards. */
export function printFacts({ args, terminal }: Invocation, facts: Row): Promise<void> {
  return terminal.print(args.has("json") ? [jsonText(facts)] : factLines(facts));
}
