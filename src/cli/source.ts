// A FILE operand as a source: a path, a glob, or standard input.
import { createWriteStream } from "node:fs";
import { mkdir, mkdtemp, open, rename, rm } from "node:fs/promises";
import os from "node:os";
import path from "node:path";
import { pipeline } from "node:stream/promises";
import { constants, gunzipSync } from "node:zlib";
import type { FileSource, Source } from "../api/types.js";
import { LakemergeError } from "../errors.js";
import { onDisk } from "../storage/local.js";
import type { Flags } from "./arguments.js";
import type { Invocation } from "./command.js";

const SNIFFED_BYTES = 4096;

export const SOURCE_FLAGS: Flags = {
  "input-format": { value: "FORMAT", help: "csv, json (also JSON Lines) or parquet; detected by default" },
  delimiter: { value: "TEXT", help: "CSV: the separator (\\t for a tab); detected by default" },
  "null-text": { value: "TEXT", help: "CSV: the text that stands for NULL" },
};

export const FILE_DETAILS =
  "FILE is a CSV, JSON, JSON Lines or Parquet file, a quoted glob, or - for standard input.";

type FileFormat = NonNullable<FileSource["format"]>;

async function headOf(file: string): Promise<Buffer> {
  const handle = await open(file);
  try {
    const { buffer, bytesRead } = await handle.read(Buffer.alloc(SNIFFED_BYTES));
    return buffer.subarray(0, bytesRead);
  } finally {
    await handle.close();
  }
}

function sniffFormat(head: Buffer): FileFormat {
  // A control byte follows Parquet's magic, which tells it from a CSV column called PAR1.
  if (head.toString("latin1", 0, 4) === "PAR1" && (head[4] === 0x15 || head.includes(0))) return "parquet";
  return /^\s*(\{\s*["}]|\[\s*[{\]])/.test(head.toString()) ? "json" : "csv";
}

/** The start of the text, or undefined if the bytes are not gzip. */
function gunzipHead(head: Buffer): Buffer | undefined {
  try {
    return head.length > 2 ? gunzipSync(head, { finishFlush: constants.Z_SYNC_FLUSH }) : undefined;
  } catch {
    return undefined;
  }
}

/** Readers need to seek and to read twice, which a pipe does not allow. */
async function spoolStandardInput(
  folder: string,
  givenFormat: FileFormat | undefined,
  signal: AbortSignal,
): Promise<FileSource> {
  const spool = path.join(folder, "input");
  await pipeline(process.stdin, createWriteStream(spool, { mode: 0o600 }), { signal });
  const head = await headOf(spool);
  const unzipped = gunzipHead(head);
  const format = givenFormat ?? sniffFormat(unzipped ?? head);
  const named = `${spool}.${format}${unzipped ? ".gz" : ""}`;
  await rename(spool, named);
  return { path: named, format };
}

export async function withSource<T>(
  { args, terminal, signal }: Invocation,
  file: string,
  use: (source: Source) => Promise<T>,
): Promise<T> {
  const format = args.choice("input-format", ["csv", "json", "parquet"]);
  const csv = { delimiter: args.text("delimiter")?.replace(/^\\t$/, "\t"), nullText: args.text("null-text") };
  if (file !== "-") {
    // A bare path may also be another table.
    return use(
      Object.keys(SOURCE_FLAGS).some((name) => args.has(name)) ? { path: file, format, ...csv } : file,
    );
  }

  const parent = path.resolve(args.text("temp-dir") ?? os.tmpdir());
  const folder = await onDisk("create a folder in", parent, async () => {
    await mkdir(parent, { recursive: true });
    return mkdtemp(path.join(parent, "lakemerge-stdin-"));
  });
  let spooled: FileSource | undefined;
  try {
    terminal.showProgress("reading standard input");
    spooled = await onDisk("copy standard input to", folder, () =>
      spoolStandardInput(folder, format, signal),
    );
    return await use({ ...spooled, ...csv });
  } catch (error) {
    if (spooled && error instanceof LakemergeError) {
      error.message = error.message.replaceAll(spooled.path, "standard input");
    }
    throw error;
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}
