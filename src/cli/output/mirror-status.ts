// A mirror's status and result, for people.
import type { MirrorResult, MirrorStatus } from "../../mirror/types.js";
import { countText, secondsText, sizeText } from "../../util/amounts.js";
import { tableLines } from "./layout.js";

/** The tables that lag most come first, since a terminal may not hold all. */
export async function statusLines({ name, state, slotBytes, tables }: MirrorStatus): Promise<string[]> {
  const heading = `${name}: ${state}, ${countText(tables.length, "table")}${slotBytes === undefined ? "" : `, the slot holds ${sizeText(slotBytes)}`}`;
  const rows = tables
    .toSorted((a, b) => Math.floor(b.lagSeconds / 10) - Math.floor(a.lagSeconds / 10))
    .map((table) => ({
      source: table.source,
      state: table.reading
        ? `${table.state} about ${countText(table.reading.total, "row")}, ${secondsText(table.reading.secondsLeft)} left`
        : table.state,
      rows: table.rows,
      "rows/s": Math.round(table.rowsPerSecond),
      "lag, s": table.lagSeconds.toFixed(1),
    }));
  return [heading, ...(rows.length > 0 ? await tableLines(rows) : [])];
}

export function totalLines({ tables }: MirrorResult): Promise<string[]> {
  const hasRejected = tables.some(({ rejected }) => rejected > 0);
  return tableLines(
    tables.map(({ source, inserted, updated, deleted, rejected, table }) => ({
      source,
      inserted,
      updated,
      deleted,
      ...(hasRejected && { rejected }),
      table,
    })),
  );
}

export function checksumLines({ tables }: MirrorResult): Promise<string[]> {
  return tableLines(
    tables.map(({ source, checksums }) => ({
      source,
      rows: checksums?.source.rows ?? null,
      checksum: checksums?.source.sum ?? null,
      "rows in the lake": checksums?.table.rows ?? null,
      "checksum in the lake": checksums?.table.sum ?? null,
    })),
  );
}
