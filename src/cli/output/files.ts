// Writes a result to a file, which appears whole or not at all.
import { randomUUID } from "node:crypto";
import { chmod, realpath, rename, rm, stat, writeFile } from "node:fs/promises";
import path from "node:path";
import type * as Arrow from "apache-arrow";
import { asArrow } from "../../api/arrow.js";
import { RUNNER } from "../../api/in-batches.js";
import { writeParquetResult } from "../../duckdb/parquet-result.js";
import type { ResultChunk } from "../../duckdb/result-chunk.js";
import { TypeId } from "../../duckdb/types.js";
import { onDisk, withFile } from "../../storage/local.js";
import { scratchIn } from "../../storage/scratch.js";
import { countText } from "../../util/amounts.js";
import { loadArrow } from "../../util/arrow.js";
import type { Invocation } from "../command.js";
import { UsageError } from "../failures.js";
import { CsvPrinter } from "./csv.js";
import type { FileTarget } from "./file-target.js";
import { jsonText } from "./values.js";

type Chunks = AsyncIterable<ResultChunk>;

async function* csvPieces(chunks: Chunks, printer: CsvPrinter): AsyncGenerator<string> {
  let hasHeader = false;
  for await (const chunk of chunks) {
    if (!hasHeader) yield printer.header(chunk.columns.map(({ name }) => name));
    hasHeader = true;
    const columns = chunk.columns.map(({ name, type: { typeId } }) => ({
      name,
      isText: [TypeId.VARCHAR, TypeId.ENUM, TypeId.BLOB].includes(typeId),
    }));
    yield chunk
      .rows()
      .map((row) => printer.line(row, columns))
      .join("");
  }
}

async function* jsonPieces(chunks: Chunks): AsyncGenerator<string> {
  for await (const chunk of chunks)
    yield chunk
      .rows()
      .map((row) => `${jsonText(row)}\n`)
      .join("");
}

async function* arrowPieces(chunks: Chunks): AsyncGenerator<Uint8Array> {
  const writer = new (await loadArrow("An Arrow file")).RecordBatchFileWriter();
  const pieces = writer[Symbol.asyncIterator]();
  let taken = 0;
  for await (const batch of asArrow<Arrow.RecordBatch>(chunks)) {
    writer.write(batch);
    // The writer queues its bytes without a limit, so each batch's are taken before the next is given.
    for (let piece; taken < (writer as unknown as { _position: number })._position; taken += piece.length)
      yield (piece = (await pieces.next()).value as Uint8Array);
  }
  writer.finish();
  yield* pieces;
}

/** A link stays one, and a file that is replaced keeps its permissions. */
async function placeOf(given: string): Promise<{ file: string; mode?: number }> {
  const stats = await stat(given).catch(() => undefined);
  if (!stats) return { file: path.resolve(given) };
  if (!stats.isFile()) throw new UsageError(`--output must be a file, and ${given} is none.`);
  return { file: await realpath(given), mode: stats.mode & 0o777 };
}

export async function writeResult(
  { args, terminal, signal, openLake }: Invocation,
  target: FileTarget,
  given: Chunks,
): Promise<void> {
  const { file, mode } = await placeOf(target.path);
  const [draft, printer] = [scratchIn(path.dirname(file), randomUUID()), new CsvPrinter(target.csvText)];
  let rows = 0;
  async function* chunks(): AsyncGenerator<ResultChunk> {
    for await (const chunk of given) {
      rows += chunk.length;
      terminal.showProgress(`${countText(rows, "row")} written`);
      yield chunk;
    }
  }
  const onTarget = <T>(work: () => Promise<T>): Promise<T> => onDisk("write", target.path, work);
  // Before the query runs, which may take long.
  await onTarget(() => writeFile(draft, "", { flag: "wx", mode }));
  try {
    if (target.format === "parquet") {
      const { engine } = (await openLake())[RUNNER].services;
      await engine.withSession((session) => writeParquetResult(session, chunks(), draft), signal);
    } else {
      const pieces =
        target.format === "csv"
          ? csvPieces(chunks(), printer)
          : (target.format === "arrow" ? arrowPieces : jsonPieces)(chunks());
      await withFile(draft, "a", async (handle) => {
        for await (const piece of pieces) await onTarget(() => handle.appendFile(piece));
      });
    }
    await onTarget(async () => {
      if (mode !== undefined) await chmod(draft, mode);
      await rename(draft, file);
    });
  } finally {
    await rm(draft, { force: true });
  }
  const { marked } = printer;
  if (args.has("json"))
    return terminal.print([jsonText({ output: target.path, rows, ...(marked > 0 && { marked }) })]);
  const note =
    marked > 0 && target.csvText === "guarded"
      ? [
          `${countText(marked, "text")} would run as a formula in a spreadsheet, and got an apostrophe. --csv-text exact leaves that out.`,
        ]
      : [];
  return terminal.print([`Wrote ${countText(rows, "row")} to ${target.path}.`, ...note]);
}
