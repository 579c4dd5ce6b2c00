// Keeps the keys of data files in memory, so that finding a batch's rows costs what the batch does. Files never change,
// so nothing here is ever out of date: a commit only makes other files the ones that are asked for.
import { fetchInParts, type FileReader, needsOf } from "../engine/fetch.js";
import type { Footer } from "../engine/footers.js";
import { keyKind, readKeys } from "../engine/key-rows.js";
import { orderedScanQuery, POSITION, type ScanFile, SLOT } from "../engine/scan.js";
import { present } from "../errors.js";
import { sum } from "../table/collections.js";
import { printJson } from "../table/json.js";
import type { Field } from "../table/schema.js";
import type { ReadLayout } from "../table/snapshot.js";
import { KeyTable } from "./key-table.js";

/** Loading a file's keys takes as long as many scans, so a lake that writes once or twice does without. */
const PROBES_BEFORE_LOADING = 2;
/** A large table is loaded over several probes, so that none of them takes long. */
const ROWS_LOADED_PER_PROBE = 2_000_000;
/** A file that this many of its table's probes have not asked for is probably gone. */
const IDLE_PROBES = 16;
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
}

export type OpenedFile = ScanFile & { readonly footer: Footer };

function nameOf({ location, sizeBytes }: ScanFile): string {
  return `${sizeBytes}:${location}`;
}

/** Of one table, under one schema and key. */
export class TableKeys {
  probes = 0;
  sizeBytes = 0;
  readonly #entries = new Map<string, Entry>();
  /** Files that turned out larger than the room, which are not tried again while they are asked for. */
  readonly #refused = new Map<string, { lastProbe: number }>();

  constructor(
    private readonly layout: ReadLayout,
    private readonly key: readonly Field[],
    private readonly makeRoom: (bytes: number) => boolean,
  ) {}

  startProbe(): void {
    this.probes++;
    for (const [name, { lastProbe, sizeBytes }] of this.#entries)
      if (this.probes - lastProbe > IDLE_PROBES && this.#entries.delete(name)) this.sizeBytes -= sizeBytes;
    for (const [name, { lastProbe }] of this.#refused)
      if (this.probes - lastProbe > IDLE_PROBES) this.#refused.delete(name);
  }

  find(file: ScanFile): ResidentFile | undefined {
    const [entry, refusal] = [this.#entries.get(nameOf(file)), this.#refused.get(nameOf(file))];
    for (const known of [entry, refusal]) if (known) known.lastProbe = this.probes;
    return entry;
  }

  /** Takes in some of the files, the smallest first. Returns those that it has read. */
  async load(reader: FileReader, files: readonly OpenedFile[]): Promise<OpenedFile[]> {
    if (this.probes <= PROBES_BEFORE_LOADING) return [];
    const chosen: OpenedFile[] = [];
    let rows = 0;
    for (const file of files.toSorted((a, b) => a.footer.recordCount - b.footer.recordCount)) {
      if (this.#refused.has(nameOf(file))) continue;
      const total = rows + file.footer.recordCount;
      if (
        rows >= ROWS_LOADED_PER_PROBE ||
        !this.makeRoom(total * LEAST_BYTES_PER_ROW + (chosen.length + 1) * ENTRY_BYTES)
      )
        break;
      chosen.push(file);
      rows = total;
    }
    const { rowId } = this.layout.lineage ?? {};
    const stored = rowId && { ...rowId, inherits: undefined };
    const needs = needsOf(chosen, [...this.key, ...(stored ? [stored] : [])]);
    for await (const part of chosen.length > 0 ? fetchInParts(reader, needs) : [])
      await this.#read(reader, part, stored);
    return chosen;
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
    await readKeys(session, scan(files, this.key), tables);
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
    if (!this.makeRoom(sizeBytes)) {
      this.#refused.set(name, { lastProbe });
      return;
    }
    this.#entries.set(name, { keys, rowIds, footer: file.footer, sizeBytes, lastProbe });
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
  open(folder: string, layout: ReadLayout, key: readonly Field[]): TableKeys {
    const name = printJson([folder, key.map(({ id }) => id)]);
    // Under another schema, the same file may give other keys and another footer.
    const shape = printJson([layout.schema, layout.findColumnsBy, layout.lineage, layout.nameMapping]);
    const known = this.#tables.get(name);
    const keys =
      known?.shape === shape ? known.keys : new TableKeys(layout, key, (bytes) => this.#makeRoom(bytes));
    this.#tables.delete(name);
    this.#tables.set(name, { keys, shape, lastProbe: ++this.#probes });
    keys.startProbe();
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
