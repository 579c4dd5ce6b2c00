// Moves sets of row positions between DuckDB and bitmaps, in bulk.
import { Positions } from "../table/positions.js";
import type { Session } from "./session.js";

const BLOCK_BITS = 14;
const BLOCK_ROWS = 2 ** BLOCK_BITS;

/** Positions by file, held in DuckDB as one plain bitmap for each block of rows that has any. */
export class PositionTable {
  private constructor(private readonly table: string) {}

  static async load(
    session: Session,
    positionsByFile: Iterable<readonly [number, Positions]>,
  ): Promise<PositionTable> {
    const raw = session.uniqueName("blocks");
    await session.run(`CREATE TEMP TABLE ${raw} (file BIGINT, block BIGINT, bits BLOB)`);
    await session.append(raw, (appender) => {
      const bits = new Uint8Array(BLOCK_ROWS / 8);
      for (const [file, positions] of positionsByFile) {
        const sorted = positions.toArray();
        for (let index = 0; index < sorted.length;) {
          const block = Math.floor((sorted[index] ?? 0) / BLOCK_ROWS);
          bits.fill(0);
          for (let bit; (bit = (sorted[index] ?? Infinity) - block * BLOCK_ROWS) < BLOCK_ROWS; index++) {
            bits[bit >> 3] = (bits[bit >> 3] ?? 0) | (0x80 >> (bit & 7));
          }
          appender.appendBigInt(BigInt(file));
          appender.appendBigInt(BigInt(block));
          appender.appendBlob(bits);
          appender.endRow();
        }
      }
    });
    return new PositionTable(raw);
  }

  /** Filters a query by its file and position columns. */
  filter(query: string, file: string, position: string, keep: "inside" | "outside"): string {
    const isInside = `get_bit(blocks.bits, CAST(candidates.${position} & ${BLOCK_ROWS - 1} AS INTEGER)) = 1`;
    return `SELECT candidates.* FROM (${query}) candidates
      LEFT JOIN (SELECT (file << 32) + block AS key, CAST(bits AS BIT) AS bits FROM ${this.table}) blocks
      ON blocks.key = (CAST(candidates.${file} AS BIGINT) << 32) + (candidates.${position} >> ${BLOCK_BITS})
      WHERE (${isInside}) IS ${keep === "inside" ? "" : "NOT"} TRUE`;
  }

  async drop(session: Session): Promise<void> {
    await session.run(`DROP TABLE ${this.table}`);
  }
}

const PENDING_LIMIT = 4_000_000;

/** Gathers the `file` and `position` of a relation's rows into a bitmap for each file. */
export async function collectPositions(
  session: Session,
  from: string,
): Promise<{ byFile: Map<number, Positions>; rows: number }> {
  const byFile = new Map<number, Positions>();
  const pending = new Map<number, number[]>();
  const flush = (): void => {
    for (const [file, positions] of pending)
      byFile.set(file, Positions.of(positions).union(byFile.get(file) ?? Positions.EMPTY));
    pending.clear();
  };
  let rows = 0;
  let flushedRows = 0;
  for await (const chunk of session.chunks(
    `SELECT CAST(file AS INTEGER), CAST(position AS UINTEGER) FROM ${from}`,
  )) {
    const [files, positions] = [chunk.getColumnVector(0), chunk.getColumnVector(1)];
    const { rowCount } = chunk;
    for (let row = 0; row < rowCount; row++) {
      const file = files.getItem(row) as number;
      const known = pending.get(file);
      if (known) known.push(positions.getItem(row) as number);
      else pending.set(file, [positions.getItem(row) as number]);
    }
    rows += rowCount;
    if (rows - flushedRows > PENDING_LIMIT) {
      flush();
      flushedRows = rows;
    }
  }
  flush();
  return { byFile, rows };
}
