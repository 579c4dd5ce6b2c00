// What a statement does to each row, and the feed and the row ids that must follow from it. All come as sorted lines.

/** The old rows are the very objects that the statement was given. */
export interface Effects<Row> {
  readonly inserted: readonly Row[];
  readonly updated: readonly (readonly [before: Row, after: Row])[];
  readonly deleted: readonly Row[];
}

export interface Tracked {
  readonly rowId?: bigint;
  readonly rowVersion?: bigint;
}

export type Changed<Row> = Row & { readonly _change_type: string };

export class Lines<Row extends object> {
  constructor(private readonly columns: readonly (keyof Row)[]) {}

  of(row: Row) {
    return `(${this.columns.map((column) => String(row[column])).join(", ")})`;
  }

  rows(rows: readonly Row[]) {
    return rows.map((row) => this.of(row)).sort();
  }

  feed(changes: readonly Changed<Row>[]) {
    return changes.map((change) => `${change._change_type} ${this.of(change)}`).sort();
  }

  dueFeed({ inserted, updated, deleted }: Effects<Row>) {
    return [
      ...inserted.map((row) => `insert ${this.of(row)}`),
      ...updated.flatMap(([old, row]) => [
        `update_preimage ${this.of(old)}`,
        `update_postimage ${this.of(row)}`,
      ]),
      ...deleted.map((row) => `delete ${this.of(row)}`),
    ].sort();
  }

  /** The rows after a feed. A change that takes away a row which is not there is left as a line of its own. */
  replayed(before: readonly Row[], changes: readonly Changed<Row>[]) {
    const arrives = ({ _change_type: type }: Changed<Row>) =>
      type === "insert" || type === "update_postimage";
    const rows = this.rows(before);
    const absent: string[] = [];
    for (const line of this.rows(changes.filter((change) => !arrives(change)))) {
      if (rows.includes(line)) rows.splice(rows.indexOf(line), 1);
      else absent.push(`absent ${line}`);
    }
    return [...rows, ...absent, ...this.rows(changes.filter(arrives))].sort();
  }

  /** An id shows as "fresh" if no row has had it, in an earlier version or in this one. Adds the ids to `usedIds`. */
  lineage(rows: readonly (Row & Tracked)[], usedIds: Set<bigint | undefined>) {
    return rows
      .map((row) => {
        const isFresh = typeof row.rowId === "bigint" && !usedIds.has(row.rowId);
        usedIds.add(row.rowId);
        return this.#tracked(row, isFresh ? "fresh" : row.rowId, row.rowVersion);
      })
      .sort();
  }

  dueLineage(
    before: readonly (Row & Tracked)[],
    { inserted, updated, deleted }: Effects<Row>,
    version: number,
  ) {
    const successors = new Map<Row, Row>(updated);
    const gone = new Set(deleted);
    const staying = before
      .filter((old) => !gone.has(old))
      .map((old) => {
        const row = successors.get(old);
        return this.#tracked(row ?? old, old.rowId, row ? version : old.rowVersion);
      });
    return [...staying, ...inserted.map((row) => this.#tracked(row, "fresh", version))].sort();
  }

  #tracked(row: Row, id: bigint | string | undefined, version: bigint | number | undefined) {
    return `${this.of(row)} id ${id} version ${version}`;
  }
}
