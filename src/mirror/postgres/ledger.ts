// A table without rows, whose offsets say how far the slot may have moved, and where each table then stood. An idle
// table's own position lags behind the slot, so it alone cannot show that the table has missed changes.
import { alterStatement } from "../../sql/shapes.js";
import type { Offsets } from "../../table/change-set.js";
import { newField } from "../../table/schema.js";
import type { TableFormat } from "../../table/snapshot.js";
import type { MirrorContext } from "../change-source.js";
import { MirroredTable } from "../mirrored-table.js";

const NAME = "lakemerge_mirror";
/** Every table's name has a dot. */
const [SLOT, COMPLETE] = ["slot", "complete"];

export class Ledger {
  #entries: Offsets = new Map();
  #exists = false;

  private constructor(
    private readonly table: MirroredTable,
    private readonly job: string,
  ) {}

  static async open(context: MirrorContext, job: string): Promise<Ledger> {
    const ledger = new Ledger(
      new MirroredTable(context, NAME, await context.destination.ownPlace(NAME)),
      job,
    );
    await ledger.refresh();
    return ledger;
  }

  /** That of all the job's tables. */
  get format(): TableFormat {
    return this.table.place.format;
  }

  /** The job writes to it before it makes anything on the server. */
  get isBlank(): boolean {
    return this.#entries.size === 0;
  }

  /** The slot has not been told of a later position. */
  get slotPosition(): bigint | undefined {
    return this.#entries.get(SLOT);
  }

  /** Every table has had the transactions that committed before it. It trails the slot's during the first copy. */
  get completePosition(): bigint {
    return this.#entries.get(COMPLETE) ?? 0n;
  }

  get tables(): string[] {
    return [...this.#entries.keys()].filter((name) => name !== SLOT && name !== COMPLETE);
  }

  /** A table whose position is lower lacks changes that the slot no longer has. */
  leastPositionOf(table: string): bigint | undefined {
    return this.#entries.get(table);
  }

  async refresh(): Promise<void> {
    const snapshot = await this.table.open();
    [this.#exists, this.#entries] = [snapshot !== undefined, snapshot?.offsets(this.job) ?? new Map()];
  }

  noteSlot(position: bigint): Promise<void> {
    return this.note([[SLOT, position]]);
  }

  /** Before the slot is told. */
  noteBatch(tables: readonly (readonly [string, bigint])[], end: bigint): Promise<void> {
    return this.note([...tables, [SLOT, end], [COMPLETE, end]]);
  }

  async note(positions: readonly (readonly [string, bigint])[]): Promise<void> {
    const offsets = new Map(positions.filter(([name, position]) => this.#entries.get(name) !== position));
    if (offsets.size === 0) return;
    if (!this.#exists) {
      const columns = { columns: [newField("unused", { kind: "boolean" })], key: [] };
      const settings = { mode: "append", properties: { "lakemerge.orphan-grace": "1h" } } as const;
      await this.table.create(this.table.definition(columns, settings, { job: NAME }));
      this.#exists = true;
    }
    await this.table.applyBulk({
      statement: alterStatement([]),
      offsets: { appId: this.job, offsets, expected: this.#entries },
    });
    this.#entries = new Map([...this.#entries, ...offsets]);
  }
}
