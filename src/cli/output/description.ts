import type { TableDescription } from "../../maintenance/types.js";
import { countText, sizeText } from "../../util/amounts.js";
import type { Invocation } from "../command.js";
import { factLines, tableLines } from "./layout.js";
import { jsonText } from "./values.js";

function indexText(columns: readonly string[], share: number): string {
  // Rounded down, so that 100% means every row.
  const coverage = `${columns.join(", ")} (${Math.floor(1000 * share) / 10}% of the rows)`;
  return share < 1 ? `${coverage}; run compact --index` : coverage;
}

async function descriptionLines(table: TableDescription): Promise<string[]> {
  const unlessZero = (count: number): string | undefined => (count > 0 ? countText(count) : undefined);
  const { health, protocol } = table;
  const properties = Object.entries(table.properties).map(([property, value]) => ({ property, value }));
  return [
    ...factLines({
      name: table.name,
      location: table.location,
      format: table.format,
      "format version": table.formatVersion,
      protocol: protocol && `reader ${protocol.minReaderVersion}, writer ${protocol.minWriterVersion}`,
      "a reader needs": table.readerNeeds.length > 0 ? table.readerNeeds : undefined,
      version: table.version,
      "snapshot id": table.snapshotId,
      rows: countText(table.rows),
      files: `${countText(table.files)} (${sizeText(table.sizeBytes)})`,
      "file sizes":
        table.files > 1
          ? `${sizeText(health.smallestFileBytes)} to ${sizeText(health.largestFileBytes)}, median ${sizeText(health.medianFileBytes)}`
          : undefined,
      "deletion vectors": unlessZero(table.deletionVectors),
      "delete files": unlessZero(table.deleteFiles),
      "deleted rows in files":
        table.deletedRows > 0
          ? `${countText(table.deletedRows)} (${(100 * health.deletedShare).toFixed(1)}%)`
          : undefined,
      advice:
        health.filesToCompact > 0
          ? `run compact, for ${countText(health.filesToCompact, "file")}; then vacuum`
          : undefined,
      "partitioned by": table.partitionBy.length > 0 ? table.partitionBy : undefined,
      "sorted by": table.sortBy,
      "clustered by": table.clusterBy,
      key: table.key.length > 0 ? table.key : undefined,
      "key index":
        health.indexedShare === undefined ? undefined : indexText(table.indexBy, health.indexedShare),
      branches: table.branches.length > 1 ? table.branches : undefined,
      tags: table.tags.length > 0 ? table.tags : undefined,
    }),
    "",
    ...(await tableLines(
      table.columns.map(({ name, type, nullable, filledBy = "" }) => ({
        column: name,
        type,
        nullable: nullable ? "yes" : "no",
        ...(table.columns.some((column) => column.filledBy) && { "filled by": filledBy }),
      })),
    )),
    ...(properties.length > 0 ? ["", ...(await tableLines(properties))] : []),
  ];
}

export async function printDescription(
  { args, terminal }: Invocation,
  table: TableDescription,
): Promise<void> {
  return terminal.print(args.has("json") ? [jsonText(table)] : await descriptionLines(table));
}
