import { countText, sizeText } from "../../util/amounts.js";
import type { WriteResult } from "../../write/result.js";
import type { Invocation } from "../command.js";
import { factLines, tableLines } from "./layout.js";
import { jsonText } from "./values.js";

function headline({ inserted, updated, deleted, skipped, version }: WriteResult, isDryRun: boolean): string {
  if (skipped) return `Skipped: this --txn was committed before. The table is at version ${version}.`;
  const counts = `${countText(inserted)} inserted, ${countText(updated)} updated, ${countText(deleted)} deleted`;
  if (isDryRun) return `Dry run on version ${version}: ${counts}. Nothing was written.`;
  if (inserted + updated + deleted === 0) return `No rows changed. The table is at version ${version}.`;
  return `Committed version ${version}: ${counts}.`;
}

function writtenText(result: WriteResult): string {
  const files = countText(result.filesAdded, "data file");
  const vectors = countText(result.deletionVectorsWritten, "deletion vector");
  return `${files}, ${vectors} (${sizeText(result.bytesWritten)})`;
}

function costLines(result: WriteResult, showsDevice: boolean): string[] {
  const milliseconds = Object.values(result.timings).reduce((sum, phase) => sum + phase, 0);
  const lines = factLines({
    "files pruned": countText(result.filesPruned),
    "files looked up": result.filesLookedUp > 0 ? countText(result.filesLookedUp) : undefined,
    "files scanned": `${countText(result.filesScanned)} (${sizeText(result.bytesRead)} read)`,
    "columns read": result.columnsRead,
    "ignored source columns": result.ignoredColumns.length > 0 ? result.ignoredColumns : undefined,
    "changed columns": result.changedColumns.length > 0 ? result.changedColumns : undefined,
    written: result.bytesWritten > 0 ? writtenText(result) : undefined,
    "files removed": result.filesRemoved > 0 ? countText(result.filesRemoved) : undefined,
    "rows copied": result.copied > 0 ? countText(result.copied) : undefined,
    spliced:
      result.bytesCopied > 0
        ? `${sizeText(result.bytesCopied)} copied as bytes, ${sizeText(result.bytesEncoded)} encoded`
        : undefined,
    "lost race":
      result.resolution === "none" ? undefined : `${result.resolution}, ${result.attempts} attempts`,
    device: showsDevice ? `${result.device}: ${result.deviceReason}` : undefined,
    time: `${countText(Math.round(milliseconds))} ms`,
  });
  return lines.map((line) => `  ${line}`);
}

async function previewLines(result: WriteResult): Promise<string[]> {
  const totals = { insert: result.inserted, update: result.updated, delete: result.deleted };
  const lines: string[] = [];
  for (const [kind, total] of Object.entries(totals)) {
    const rows = (result.preview ?? []).filter(({ change }) => change === kind).map(({ row }) => row);
    const part = rows.length < total ? ` (${rows.length} of ${countText(total)})` : "";
    if (rows.length > 0) lines.push("", `Rows to ${kind}${part}:`, ...(await tableLines(rows)));
  }
  return lines;
}

export async function printWriteResult({ args, terminal }: Invocation, result: WriteResult): Promise<void> {
  if (args.has("json")) return terminal.print([jsonText(result)]);
  const details = result.skipped
    ? []
    : [...costLines(result, args.has("device")), ...(await previewLines(result))];
  return terminal.print([headline(result, args.has("dry-run")), ...details]);
}

export function printAlterResult({ args, terminal }: Invocation, result: WriteResult): Promise<void> {
  if (args.has("json")) return terminal.print([jsonText(result)]);
  const { changedColumns, bytesWritten, version } = result;
  const columns = changedColumns.length > 0 ? ` Changed columns: ${changedColumns.join(", ")}.` : "";
  if (args.has("dry-run"))
    return terminal.print([`Dry run on version ${version}.${columns} Nothing was written.`]);
  return terminal.print([
    `${bytesWritten > 0 ? "Altered." : "Nothing changed."}${columns} The table is at version ${version}.`,
  ]);
}
