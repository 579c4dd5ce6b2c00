// Reads all that one version of a table refers to, and lists what is damaged.
import { quoteName } from "../duckdb/quote.js";
import { rescanning } from "../duckdb/rescan.js";
import { CorruptTableError, damagedFile, missingFile, present, UnsupportedFeatureError } from "../errors.js";
import { readWholeIndex } from "../key-index/embedded/index-reader.js";
import { blameFile } from "../scan/blame.js";
import { readDeleted } from "../scan/deleted-rows.js";
import { checkChunks, type FileReader, withFetched } from "../scan/fetch.js";
import { openFile, type ParquetFile } from "../scan/parquet-file.js";
import { orderedScanQuery, POSITION, toScanFile, withLenientText } from "../scan/scan.js";
import { totalLength } from "../storage/byte-ranges.js";
import { type DataFile, hasDeletes, totalSize } from "../table/files.js";
import type { Snapshot } from "../table/snapshot.js";
import type { VerifyProblem, VerifyResult } from "./types.js";

type Counts = Omit<VerifyResult, "version" | "problems" | "files">;

/** All pages are decoded too, since a checksum does not cover its page's header. */
function verifyPages(
  reader: FileReader,
  table: Snapshot,
  file: ParquetFile,
): Promise<Pick<Counts, "bytesChecked" | "bytesUnchecked">> {
  const { session } = reader;
  const columns = [
    ...table.schema,
    ...(table.lineage ? [table.lineage.rowId, table.lineage.rowVersion] : []),
  ];
  return withFetched(reader, [{ file, columns, checked: { columns: [] } }], async (fetched) => {
    const { checkedBytes } = await checkChunks(session, present(fetched[0]), { columns });
    const names = [...columns.map(({ name }) => quoteName(name)), POSITION].join(", ");
    await session
      .run(`SELECT max(hash(${names})) FROM (${orderedScanQuery(withLenientText(table), fetched, columns)})`)
      .catch(async (error: unknown) => {
        throw await blameFile(error, reader, table, [file]);
      });
    return {
      bytesChecked: checkedBytes,
      bytesUnchecked: totalLength(file.footer.chunksOf(columns)) - checkedBytes,
    };
  });
}

async function verifyFile(reader: FileReader, table: Snapshot, listed: DataFile): Promise<Counts> {
  const { location } = listed;
  const stored = await reader.storage.stat(location);
  if (!stored) throw missingFile(location);
  if (stored.sizeBytes !== listed.sizeBytes)
    throw damagedFile(location, `it has ${stored.sizeBytes} bytes, where ${listed.sizeBytes} are recorded`);
  const file = await openFile(reader.storage, table, toScanFile(listed));
  const pages = await rescanning(() => verifyPages(reader, table, file));
  const deleted = present((await readDeleted(reader, table, [file]))[0]);
  if (deleted.maximum >= file.recordCount)
    throw damagedFile(location, `its deletion vector names a row past its ${file.recordCount}`);
  if (file.footer.keyIndex && !(await readWholeIndex(reader, file)))
    throw damagedFile(
      location,
      "its key index fails a checksum. Its rows are whole, and compact --index mends it",
    );
  return {
    ...pages,
    rows: file.recordCount - deleted.size,
    filesWithDeletes: Number(hasDeletes(file)),
    filesWithIndex: Number(file.footer.keyIndex !== undefined),
  };
}

/** Damage to the table's own metadata is thrown, since nothing else can then be found. */
export async function verify(reader: FileReader, table: Snapshot): Promise<VerifyResult> {
  const { files } = await table.listFiles();
  const problems: VerifyProblem[] = [];
  const counts = { rows: 0, filesWithDeletes: 0, filesWithIndex: 0, bytesChecked: 0, bytesUnchecked: 0 };
  const meter = reader.session.meter("bytes", totalSize(files));
  for (const file of files) {
    reader.session.signal?.throwIfAborted();
    try {
      const own = await verifyFile(reader, table, file);
      for (const name of Object.keys(counts) as (keyof Counts)[]) counts[name] += own[name];
    } catch (error) {
      if (!(error instanceof CorruptTableError || error instanceof UnsupportedFeatureError)) throw error;
      problems.push({ location: file.location, message: error.message });
    }
    meter.add(file.sizeBytes);
  }
  return { version: table.version, problems, files: files.length, ...counts };
}
