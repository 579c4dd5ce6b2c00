// Streams the changes of one commit.
import { quoteName, quoteText } from "../duckdb/quote.js";
import { rescanningBatches } from "../duckdb/rescan.js";
import type { ResultChunk } from "../duckdb/result-chunk.js";
import { invariant } from "../errors.js";
import { blameFile } from "../scan/blame.js";
import { openFiles } from "../scan/parquet-file.js";
import { POSITION, toScanFile, withLenientText } from "../scan/scan.js";
import { CHANGE_TYPE, type CommitContent } from "../table/feed.js";
import type { DataFile } from "../table/files.js";
import type { Field } from "../table/schema.js";
import { FILE_ID } from "../tasks/late-read.js";
import { packed, sum } from "../util/collections.js";
import { differenceOf } from "./difference.js";
import { EVENT_ORDER, type ChangeEvents } from "./events.js";
import { pairedEvents } from "./pairing.js";
import { recordedEvents } from "./recorded.js";
import { comesInOrder, type CommitReader, selectedRows, type RowSelection } from "./selection.js";

export interface RowShape {
  readonly columns: readonly Field[];
  /** As SQL. It pairs updates where rows have no ids. */
  readonly key: readonly string[];
}

// Files with few events share a query, which sorts them. One with many streams alone, with no sort.
const ROWS_PER_QUERY = 20_000;
const FILES_PER_QUERY = 64;

async function eventsOf(
  reader: CommitReader,
  content: CommitContent,
  key: readonly string[],
): Promise<ChangeEvents> {
  if (content.kind === "recorded")
    return recordedEvents(reader, await openFiles(reader, reader.layout, content.files.map(toScanFile)));
  const difference = await differenceOf(reader, content.files);
  const { lost, gained } = difference;
  return content.mayMoveRows && lost.length > 0 && gained.length > 0
    ? pairedEvents(reader, difference, key)
    : { delete: lost, insert: gained };
}

async function* rowsOf(
  reader: CommitReader,
  selections: readonly RowSelection[],
  columns: readonly Field[],
  constants: readonly string[],
): AsyncGenerator<ResultChunk> {
  const names = [...columns.map((column) => quoteName(column.name)), ...constants].join(", ");
  const order = comesInOrder(selections) ? "" : `ORDER BY ${FILE_ID}, ${POSITION}`;
  let count = 0;
  for await (const query of selectedRows(reader, selections, columns)) {
    for await (const rows of reader.session.results(`SELECT ${names} FROM (${query}) ${order}`)) {
      count += rows.length;
      if (rows.length > 0) yield rows;
    }
  }
  invariant(count === sum(selections, ({ rows }) => rows.size), "a feed has every row that changed");
}

function filesOf(content: CommitContent): readonly DataFile[] {
  return content.kind === "recorded"
    ? content.files
    : content.files.flatMap(({ before, after }) => before ?? after ?? []);
}

async function* eventRows(
  reader: CommitReader,
  content: CommitContent,
  { columns, key }: RowShape,
  constants: readonly string[],
): AsyncGenerator<ResultChunk> {
  const lenient = { ...reader, layout: withLenientText(reader.layout) };
  try {
    const events = await eventsOf(lenient, content, key);
    for (const type of EVENT_ORDER) {
      const isLeaving = type === "delete" || type === "update_preimage";
      const batches = packed(events[type] ?? [], ({ rows }) => rows.size, ROWS_PER_QUERY, FILES_PER_QUERY);
      const own = [`${quoteText(type)} AS ${CHANGE_TYPE}`, ...constants];
      for (const batch of batches) yield* rowsOf(isLeaving ? lenient : reader, batch, columns, own);
    }
  } catch (error) {
    throw await blameFile(error, reader, reader.layout, filesOf(content).map(toScanFile));
  }
}

/** Rows with their `CHANGE_TYPE`, and then the `constants`, which are SQL. Every file is found before the first row is given. */
export function commitRows(
  reader: CommitReader,
  content: CommitContent,
  shape: RowShape,
  constants: readonly string[],
): AsyncGenerator<ResultChunk> {
  return rescanningBatches(
    () => eventRows(reader, content, shape, constants),
    () => true,
  );
}
