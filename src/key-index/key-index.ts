// Keeps the keys of data files in memory, so that finding a batch's rows costs what the batch does. Files never change,
// so nothing here is ever out of date: a commit only makes other files the ones that are asked for.
import { fetchInParts, type FileReader, needsOf } from "../engine/fetch.js";
import type { Footer } from "../engine/footers.js";
import { keyKind, type KeySink, readKeys } from "../engine/key-rows.js";
import { orderedScanQuery, POSITION, type ScanFile, SLOT } from "../engine/scan.js";
import { present } from "../errors.js";
import { sum } from "../table/collections.js";
import { printJson } from "../table/json.js";
import type { Field } from "../table/schema.js";
import type { ReadLayout, Snapshot } from "../table/snapshot.js";
import { KeyTable } from "./key-table.js";

/** Loading a file's keys takes as long as many scans, so a lake that writes once or twice does without. */
const PROBES_BEFORE_LOADING = 2;
/** A large table is loaded over several probes, so that none of them takes long. */
const ROWS_LOADED_PER_PROBE = 2_000_000;
/** A file that this many of its table's probes have not asked for may be gone, which the table's metadata tells. */
const IDLE_PROBES = 16;
/** After this many, it gives way to one that is asked for. */
const COLD_PROBES = 256;
/** Keys of any length are weighed this often as they arrive. */
const BYTES_PER_WEIGHING = 2 ** 20;
/** What a file costs beside its keys, mostly its footer. */
const ENTRY_BYTES = 4096;
const LEAST_BYTES_PER_ROW = 14;
const NO_ID = -1n;

export interface ResidentFile {
  readonly keys: KeyTable;
  readonly footer: Footer;
  /** By position, for a file that stores row ids. Negative where a row inherits its own. */
  readonly rowIds: BigInt64Array | undefined;
}

interface Entry extends ResidentFile {
  readonly sizeBytes: number;
  lastProbe: number;
  /** The probe at which its file was last known to be live. */
  lastSeen: number;
}

class NoRoom extends Error {}

export type OpenedFile = ScanFile & { readonly footer: Footer };

function nameOf({ location, sizeBytes }: Pick<ScanFile, "location" | "sizeBytes">): string {
  return `${sizeBytes}:${location}`;
}

/** Of one table, under one schema and key. */
export class TableKeys {
  probes = 0;
  sizeBytes = 0;
  readonly #entries = new Map<string, Entry>();
  /** Raised when files turn out to need more. */
  #bytesPerRow = LEAST_BYTES_PER_ROW;

  constructor(
    private readonly layout: ReadLayout,
    private readonly key: readonly Field[],
    private readonly makeRoom: (bytes: number) => boolean,
  ) {}

  /** Frees the entries of files that the table no longer has. It lists those only if some entry has long been idle. */
  async forgetDead(table: Pick<Snapshot, "listFiles">): Promise<void> {
    const isIdle = ({ lastSeen }: Entry): boolean => this.probes - lastSeen > IDLE_PROBES;
    if (![...this.#entries.values()].some(isIdle)) return;
    const live = new Set((await table.listFiles()).files.map(nameOf));
    for (const [name, entry] of this.#entries) {
      if (live.has(name)) entry.lastSeen = this.probes;
      else this.#forget(name, entry);
    }
  }

  find(file: ScanFile): ResidentFile | undefined {
    const entry = this.#entries.get(nameOf(file));
    if (entry) entry.lastProbe = entry.lastSeen = this.probes;
    return entry;
  }

  /** Takes in some of the files, the smallest first. Returns those that it has read. */
  async load(reader: FileReader, files: readonly OpenedFile[]): Promise<OpenedFile[]> {
    if (this.probes <= PROBES_BEFORE_LOADING) return [];
    const chosen: OpenedFile[] = [];
    let rows = 0;
    for (const file of files.toSorted((a, b) => a.footer.recordCount - b.footer.recordCount)) {
      const total = rows + file.footer.recordCount;
      if (
        rows >= ROWS_LOADED_PER_PROBE ||
        !this.#hasRoom(total * this.#bytesPerRow + (chosen.length + 1) * ENTRY_BYTES)
      )
        break;
      chosen.push(file);
      rows = total;
    }
    const { rowId } = this.layout.lineage ?? {};
    const stored = rowId && { ...rowId, inherits: undefined };
    const needs = needsOf(chosen, [...this.key, ...(stored ? [stored] : [])]);
    try {
      for await (const part of chosen.length > 0 ? fetchInParts(reader, needs) : [])
        await this.#read(reader, part, stored);
    } catch (error) {
      if (!(error instanceof NoRoom)) throw error;
    }
    return chosen;
  }

  #forget(name: string, entry: Entry): void {
    this.#entries.delete(name);
    this.sizeBytes -= entry.sizeBytes;
  }

  #hasRoom(bytes: number): boolean {
    if (this.makeRoom(bytes)) return true;
    for (const [name, entry] of this.#entries)
      if (this.probes - entry.lastProbe > COLD_PROBES) this.#forget(name, entry);
    return this.makeRoom(bytes);
  }

  /** Later loads reckon with what these rows needed, and so do not try the same files again. */
  #demandRoom(bytes: number, rows: number): void {
    if (this.#hasRoom(bytes)) return;
    this.#bytesPerRow = Math.max(this.#bytesPerRow, bytes / Math.max(1, rows));
    throw new NoRoom();
  }

  /** Stops the reading as soon as the keys outgrow the room. */
  #weighing(tables: readonly KeyTable[]): KeySink[] {
    let [rows, bytes, weighed] = [0, 0, 0];
    return tables.map((table) => ({
      setInteger: table.setInteger.bind(table),
      setBytes: (row, key) => {
        table.setBytes(row, key);
        rows++;
        bytes += key.length + LEAST_BYTES_PER_ROW;
        if (bytes - weighed >= BYTES_PER_WEIGHING) this.#demandRoom((weighed = bytes), rows);
      },
    }));
  }

  async #read(
    { session }: FileReader,
    files: readonly OpenedFile[],
    rowId: Field | undefined,
  ): Promise<void> {
    const scan = (own: readonly OpenedFile[], key: readonly Field[]): Parameters<typeof readKeys>[1] => ({
      from: orderedScanQuery(this.layout, own, key),
      key,
      sink: SLOT,
      row: POSITION,
    });
    const tables = files.map(({ footer }) => new KeyTable(footer.recordCount, keyKind(this.key)));
    await readKeys(session, scan(files, this.key), this.#weighing(tables));
    const withIds = files.filter(({ footer }) => rowId && footer.columnBytes(rowId) !== undefined);
    const ids = new Map(
      withIds.map((file) => [file, new BigInt64Array(file.footer.recordCount).fill(NO_ID)]),
    );
    const sinks = Array.from(ids.values(), (own) => ({
      setInteger: (row: number, high: number, low: number) =>
        void (own[row] = (BigInt(high) << 32n) | BigInt(low)),
      setBytes: () => undefined,
    }));
    if (rowId && withIds.length > 0) await readKeys(session, scan(withIds, [rowId]), sinks);
    for (const [index, file] of files.entries()) this.#keep(file, present(tables[index]), ids.get(file));
  }

  #keep(file: OpenedFile, keys: KeyTable, rowIds: BigInt64Array | undefined): void {
    keys.trim();
    const [name, lastProbe] = [nameOf(file), this.probes];
    const sizeBytes = keys.sizeBytes + (rowIds?.byteLength ?? 0) + ENTRY_BYTES;
    // An overlapping statement may have loaded it too.
    if (this.#entries.has(name)) return;
    this.#demandRoom(sizeBytes, keys.rows);
    this.#entries.set(name, { keys, rowIds, footer: file.footer, sizeBytes, lastProbe, lastSeen: lastProbe });
    this.sizeBytes += sizeBytes;
  }
}

/** One lake's. Past its budget it takes no more files, and those are scanned. */
export class KeyIndex {
  /** The least recently probed first. */
  readonly #tables = new Map<
    string,
    { readonly keys: TableKeys; readonly shape: string; readonly lastProbe: number }
  >();
  #probes = 0;

  constructor(private readonly budgetBytes: number) {}

  /** Counts as one probe of the table. */
  open(
    { location, tableId }: Pick<Snapshot, "location" | "tableId">,
    layout: ReadLayout,
    key: readonly Field[],
  ): TableKeys {
    const name = printJson([location, key.map(({ id }) => id)]);
    // Under another schema, the same file may give other keys and another footer. In a table made anew, so may its namesake.
    const shape = printJson([
      tableId,
      layout.schema,
      layout.findColumnsBy,
      layout.lineage,
      layout.nameMapping,
    ]);
    const known = this.#tables.get(name);
    const keys =
      known?.shape === shape ? known.keys : new TableKeys(layout, key, (bytes) => this.#makeRoom(bytes));
    this.#tables.delete(name);
    this.#tables.set(name, { keys, shape, lastProbe: ++this.#probes });
    keys.probes++;
    return keys;
  }

  /** Only tables that have gone quiet give way, or two busy ones would keep pushing each other out. */
  #makeRoom(bytes: number): boolean {
    const fits = (): boolean =>
      sum(this.#tables.values(), ({ keys }) => keys.sizeBytes) + bytes <= this.budgetBytes;
    for (const [name, { lastProbe }] of this.#tables) {
      if (fits() || this.#probes - lastProbe <= IDLE_PROBES * this.#tables.size) break;
      this.#tables.delete(name);
    }
    return fits();
  }
}
