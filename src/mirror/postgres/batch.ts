// The changes of some whole transactions, by table.
import { getOrCreate } from "../../util/collections.js";
import type { Relation } from "./pgoutput.js";
import type { Spool } from "./spool.js";

/** Changes in a row that all have the same columns. */
export interface Segment {
  readonly relation: Relation;
  readonly spool: Spool;
}

export interface TableChanges {
  /** When the source committed the first. */
  readonly sinceMs: number;
  /** In the order of the log. */
  readonly steps: (Segment | "truncate")[];
  /** The partitions that they went to, as far as the log has named them anew. */
  readonly parts: number[];
}

export function segmentsOf({ steps }: Pick<TableChanges, "steps">): Segment[] {
  return steps.filter((step) => step !== "truncate");
}

export class Batch {
  /** By the table's OID. */
  readonly tables = new Map<number, TableChanges>();
  /** It has every transaction that committed before this position. */
  end = 0n;
  bytes = 0;

  changesOf(oid: number, sinceMs: number): TableChanges {
    return getOrCreate(this.tables, oid, () => ({ sinceMs, steps: [], parts: [] }));
  }

  /** Takes over the batch that follows it. */
  extend(next: Batch): void {
    for (const [oid, { sinceMs, steps, parts }] of next.tables) {
      const own = this.changesOf(oid, sinceMs);
      own.steps.push(...steps);
      own.parts.push(...parts);
    }
    this.end = next.end;
  }

  spools(): Spool[] {
    return [...this.tables.values()].flatMap(segmentsOf).map(({ spool }) => spool);
  }

  discard(): void {
    for (const spool of this.spools()) spool.remove();
  }
}
