// What maintenance has done, in words.
import type { CompactResult, DropResult, RestoreResult, VacuumResult } from "../../maintenance/types.js";
import { countText, sizeText } from "../../util/amounts.js";
import { jsonText } from "./values.js";

function listed(title: string, items: readonly string[]): string[] {
  return items.length > 0 ? [title, ...items.map((item) => `  ${item}`)] : [];
}

export function compactLines(result: CompactResult, isDryRun: boolean): string[] {
  const { filesRemoved, filesAdded, filesSkipped, purged, version } = result;
  const work = `${countText(filesRemoved, "file")} into ${countText(filesAdded)}${purged > 0 ? `, leaving out ${countText(purged, "deleted row")}` : ""}`;
  const idle =
    result.bytesWritten > 0 && filesSkipped === 0
      ? "Only metadata was written again"
      : "Nothing was compacted";
  return [
    `${filesRemoved === 0 ? idle : `${isDryRun ? "Would compact" : "Compacted"} ${work}`}. The table is at version ${version}.`,
    ...(result.bytesCopied > 0
      ? [
          `${sizeText(result.bytesCopied)} were copied as bytes, and ${sizeText(result.bytesEncoded)} encoded.`,
        ]
      : []),
    ...(filesSkipped > 0 ? [`Another writer got to ${countText(filesSkipped, "file")} first.`] : []),
  ];
}

export function vacuumLines(result: VacuumResult): string[] {
  const isDryRun = result.preview !== undefined;
  const versions = countText(result.versionsExpired, "version");
  const files = `${countText(result.filesDeleted, "file")} (${sizeText(result.bytesDeleted)})`;
  return [
    isDryRun
      ? `Would expire ${versions}, and delete ${files}.`
      : `Expired ${versions}, and deleted ${files}.`,
    ...(result.preview ?? []).map((location) => `  ${location}`),
    ...listed(`Orphans ${isDryRun ? "among them" : "deleted"}, which no version refers to:`, result.orphans),
    ...listed("Branches and tags past their max-ref-age-ms:", result.refsExpired),
    ...listed(
      "What may still hold deleted values:",
      result.leftovers.map(({ message }) => message),
    ),
  ];
}

export function restoreLines(result: RestoreResult, isDryRun: boolean): string[] {
  const line = `${isDryRun ? "Would restore" : "Restored"} version ${result.restoredVersion}. The table is at version ${result.version}.`;
  const unrewound = (result.unrewoundAppIds ?? []).map(
    (appId) =>
      `The txn version of ${jsonText(appId)} stays, since its earlier one is not known. Load its steps again under a new appId.`,
  );
  return [line, ...unrewound];
}

export function dropLines({ filesDeleted, bytesDeleted, filesLeft }: DropResult): string[] {
  const deleted =
    filesDeleted > 0 ? `, with ${countText(filesDeleted, "file")} (${sizeText(bytesDeleted)})` : "";
  return [
    deleted === "" ? "The name is free, and no file was deleted." : `The table is gone${deleted}.`,
    ...listed("Left, since they may not be its own:", filesLeft),
  ];
}
