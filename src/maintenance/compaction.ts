// Writes groups of files again, and carries over what other writers delete from them meanwhile.
import { blameFile } from "../engine/blame.js";
import { readDeleted } from "../engine/deleted-rows.js";
import { fetchInParts, type FileReader, needsOf } from "../engine/fetch.js";
import { type Footer, readFooter, withFooter } from "../engine/footers.js";
import { collectPositions, PositionTable } from "../engine/positions.js";
import { helperName, quoteName } from "../engine/quote.js";
import { orderedScanQuery, POSITION, type ScanFile, SLOT, toScanFile } from "../engine/scan.js";
import type { Session } from "../engine/session.js";
import { sqlType } from "../engine/types.js";
import { writeFileInOrder } from "../engine/write-files.js";
import { invariant, present, UnsupportedFeatureError } from "../errors.js";
import type { OwnedFiles } from "../storage/owned-files.js";
import type { Ambient } from "../table/ambient.js";
import type { ChangeSet, RemovedFile } from "../table/change-set.js";
import { mapConcurrently, sum } from "../table/collections.js";
import { type DataFile, deletesId, type NewFile } from "../table/files.js";
import { Positions } from "../table/positions.js";
import type { Field } from "../table/schema.js";
import type { Snapshot, WriteLayout } from "../table/snapshot.js";
import { outputCount } from "./compaction-plan.js";
import type { MeasuredFile } from "./measure.js";

export interface SortKey {
  readonly column: Field;
  readonly isDescending: boolean;
}

export interface CompactionSettings {
  readonly session: Session;
  readonly owned: OwnedFiles;
  readonly ambient: Ambient;
  readonly layout: WriteLayout;
  readonly sortBy: readonly SortKey[];
}

interface Input {
  readonly id: number;
  readonly file: DataFile;
  readonly footer: Footer;
  /** The rows that were left out. */
  readonly base: Positions;
}

interface Group {
  readonly inputs: readonly Input[];
  readonly outputs: readonly { readonly id: number; readonly file: NewFile }[];
}

/** An input as the newest snapshot has it. Absent if that no longer has it as it was read. */
type Standing = { readonly file: DataFile; readonly deleted: Positions } | undefined;

const INPUT = helperName("input");
const NO_METRICS = {
  sourceRows: 0,
  updatedUnmatched: 0,
  deletedUnmatched: 0,
  sourceMs: 0,
  scanMs: 0,
  rewriteMs: 0,
};

function liveRows({ footer, base }: Input): number {
  return footer.recordCount - base.size;
}

function takesVectors(snapshot: Snapshot): boolean {
  try {
    snapshot.layoutFor({ operation: "COMPACT", changesRows: true, mode: "merge-on-read" });
    return true;
  } catch (error) {
    if (error instanceof UnsupportedFeatureError) return false;
    throw error;
  }
}

/** The groups of one commit. */
export class Compaction {
  readonly #reader: FileReader;
  #groups: Group[] = [];
  #lastId = 0;

  private constructor(
    private readonly snapshot: Snapshot,
    private readonly settings: CompactionSettings,
    /** `(input, old_position, output, position)` for every row that was written. */
    private readonly moves: string,
  ) {
    this.#reader = { session: settings.session, storage: settings.owned.storage };
  }

  static async start(snapshot: Snapshot, settings: CompactionSettings): Promise<Compaction> {
    const moves = settings.session.uniqueName("moves");
    await settings.session.run(
      `CREATE TEMP TABLE ${moves} (input INTEGER, old_position BIGINT, output INTEGER, position BIGINT)`,
    );
    return new Compaction(snapshot, settings, moves);
  }

  async rewrite(group: readonly MeasuredFile[]): Promise<void> {
    const scanned = group.map(({ file }) => toScanFile(file));
    try {
      const footers = await mapConcurrently(scanned, (file) =>
        readFooter(this.#reader.storage, this.snapshot, file),
      );
      const opened = scanned.map((file, index) => withFooter(file, present(footers[index])));
      const bases = await readDeleted(this.#reader, this.snapshot, opened);
      const inputs = group.map(({ file }, index) => ({
        id: ++this.#lastId,
        file,
        footer: present(footers[index]),
        base: present(bases[index]),
      }));
      const count = outputCount(group, this.settings.layout.targetFileSizeBytes);
      this.#groups.push({
        inputs,
        outputs: await this.#write(await this.#gather(inputs, opened), inputs, count),
      });
    } catch (error) {
      throw await blameFile(error, this.#reader, this.snapshot, scanned);
    }
  }

  /** The commit that suits the newest state, if any group is still worth one. */
  async changesOn(newest: Snapshot): Promise<Omit<ChangeSet, "commitId"> | undefined> {
    const standings = await this.#standingsIn(newest);
    const changed = (group: Group): Input[] =>
      group.inputs.filter((input) => !standings.get(input)?.deleted.equals(input.base));
    const mayMask = this.#groups.some((group) => changed(group).length > 0) && takesVectors(newest);
    const isWorthIt = (group: Group): boolean => {
      const [lost, kept] = [false, true].map((stands) =>
        group.inputs.filter((input) => Boolean(standings.get(input)) === stands),
      );
      if (changed(group).length === 0) return true;
      return mayMask && Boolean(kept?.length) && sum(lost ?? [], liveRows) <= sum(kept ?? [], liveRows);
    };
    const dropped = this.#groups.filter((group) => !isWorthIt(group));
    this.#groups = this.#groups.filter((group) => !dropped.includes(group));
    await this.settings.owned.discard(
      dropped.flatMap(({ outputs }) => outputs.map(({ file }) => file.location)),
    );
    if (this.#groups.length === 0) return undefined;

    const withdrawn = await this.#withdrawnRows(this.#groups.flatMap(changed), standings);
    const removed = this.#groups.flatMap((group) => removalsOf(group, standings, withdrawn));
    const copied = sum(removed, ({ recordCount, deleted }) => recordCount - deleted.size);
    const counts = { inserted: 0, updated: 0, deleted: 0, copied };
    const nothingElse = { added: [], masked: [], changeFiles: [], identityMarks: new Map(), txn: undefined };
    return { operation: "COMPACT", readsTable: true, removed, counts, metrics: NO_METRICS, ...nothingElse };
  }

  async drop(): Promise<void> {
    await this.settings.session.run(`DROP TABLE ${this.moves}`);
  }

  get #hidden(): Field[] {
    const { lineage } = this.settings.layout;
    return lineage ? [lineage.rowId, lineage.rowVersion] : [];
  }

  /** A table of the live rows, as `(INPUT, POSITION, c0, c1, …)`, in the order in which they are to be written. */
  async #gather(inputs: readonly Input[], files: readonly ScanFile[]): Promise<string> {
    const { session, sortBy } = this.settings;
    const columns = [...this.snapshot.schema, ...this.#hidden];
    const table = session.uniqueName("gathered");
    const definitions = columns.map(({ type }, index) => `c${index} ${sqlType(type)}`);
    await session.run(
      `CREATE TEMP TABLE ${table} (${INPUT} INTEGER, ${POSITION} BIGINT, ${definitions.join(", ")})`,
    );
    const names = columns.map(({ name }) => quoteName(name)).join(", ");
    const masked = inputs.filter(({ base }) => base.size > 0).map(({ id, base }) => [id, base] as const);
    const deleted = masked.length > 0 ? await PositionTable.load(session, masked) : undefined;
    let firstId = present(inputs[0]).id;
    for await (const part of fetchInParts(this.#reader, needsOf(files, columns))) {
      const rows = `SELECT ${firstId} + ${SLOT} AS ${INPUT}, ${POSITION}, ${names} FROM (${orderedScanQuery(this.snapshot, part, columns)})`;
      await session.run(`INSERT INTO ${table} ${deleted?.filter(rows, INPUT, POSITION, "outside") ?? rows}`);
      firstId += part.length;
    }
    await deleted?.drop(session);
    if (sortBy.length === 0) return table;
    const keys = sortBy.map(
      ({ column, isDescending }) => `c${columns.indexOf(column)} ${isDescending ? "DESC" : "ASC"} NULLS LAST`,
    );
    const sorted = await session.materialize("sorted", `FROM ${table} ORDER BY ${keys.join(", ")}`);
    await session.run(`DROP TABLE ${table}`);
    return sorted;
  }

  async #write(table: string, inputs: readonly Input[], count: number): Promise<Group["outputs"]> {
    const { session, owned, ambient, layout } = this.settings;
    const hidden = this.#hidden;
    const named = [...this.snapshot.schema, ...hidden].map(
      ({ name }, index) => `c${index} AS ${quoteName(name)}`,
    );
    const rows = sum(inputs, liveRows);
    const rowsPerFile = Math.max(1, Math.ceil(rows / count));
    const firstId = this.#lastId + 1;
    const outputs: Group["outputs"][number][] = [];
    for (let first = 0; first < rows; first += rowsPerFile) {
      const query = `SELECT ${named.join(", ")} FROM ${table} WHERE rowid BETWEEN ${first} AND ${first + rowsPerFile - 1}`;
      const [file] = await writeFileInOrder(session, owned, {
        layout,
        query,
        hidden,
        namePrefix: `part-${ambient.uuid()}`,
      });
      invariant(
        file?.recordCount === Math.min(rowsPerFile, rows - first),
        "a compacted file has its share of the rows",
      );
      outputs.push({ id: ++this.#lastId, file });
    }
    const moved = await session.run(`INSERT INTO ${this.moves}
      SELECT ${INPUT}, ${POSITION}, ${firstId} + rowid // ${rowsPerFile}, rowid % ${rowsPerFile} FROM ${table}`);
    invariant(moved === rows, "a compaction reads every live row, once");
    await session.run(`DROP TABLE ${table}`);
    return outputs;
  }

  async #standingsIn(newest: Snapshot): Promise<Map<Input, Standing>> {
    const inputs = this.#groups.flatMap((group) => group.inputs);
    // After a change of schema or settings, the new files may not be such as the table now wants.
    const { files } =
      newest.writeRulesId === this.snapshot.writeRulesId ? await newest.listFiles() : { files: [] };
    const live = new Map(files.map((file) => [file.path, file]));
    const standings = new Map<Input, Standing>();
    const revectored: [Input, DataFile][] = [];
    for (const input of inputs) {
      const file = live.get(input.file.path);
      if (!file || file.firstRowId !== input.file.firstRowId || file.rowVersion !== input.file.rowVersion)
        continue;
      if (deletesId(file) === deletesId(input.file)) standings.set(input, { file, deleted: input.base });
      else revectored.push([input, file]);
    }
    const opened = revectored.map(([{ footer }, file]) => withFooter(toScanFile(file), footer));
    for (const [index, deleted] of (await readDeleted(this.#reader, this.snapshot, opened)).entries()) {
      const [input, file] = present(revectored[index]);
      // Rows that came back are not in our files, so the input must stay.
      if (deleted.contains(input.base)) standings.set(input, { file, deleted });
    }
    return standings;
  }

  /** By output: the copies of rows that have been deleted, and of all rows whose file we do not replace. */
  async #withdrawnRows(
    changed: readonly Input[],
    standings: ReadonlyMap<Input, Standing>,
  ): Promise<Map<number, Positions>> {
    if (changed.length === 0) return new Map();
    const { session } = this.settings;
    const ofInputs = (inputs: readonly Input[]): string =>
      `SELECT * FROM ${this.moves} WHERE input IN (${["NULL", ...inputs.map(({ id }) => id)].join(", ")})`;
    const masked = changed.filter((input) => standings.get(input));
    const deleted = await PositionTable.load(
      session,
      masked.map((input) => [input.id, present(standings.get(input)).deleted]),
    );
    const rows = `(${deleted.filter(ofInputs(masked), "input", "old_position", "inside")}
      UNION ALL ${ofInputs(changed.filter((input) => !standings.get(input)))})`;
    const { groups } = await collectPositions(session, "output", rows);
    await deleted.drop(session);
    return groups;
  }
}

function removalsOf(
  { inputs, outputs }: Group,
  standings: ReadonlyMap<Input, Standing>,
  withdrawn: ReadonlyMap<number, Positions>,
): RemovedFile[] {
  const copies = outputs.map(({ id, file }) => ({
    ...file,
    withdrawn: withdrawn.get(id) ?? Positions.EMPTY,
  }));
  const removed = inputs.flatMap((input) => {
    const standing = standings.get(input);
    const { recordCount } = input.footer;
    return standing ? [{ ...standing, recordCount, deletedBefore: standing.deleted.size }] : [];
  });
  invariant(
    sum(copies, (file) => file.recordCount - file.withdrawn.size) ===
      sum(removed, (file) => file.recordCount - file.deleted.size),
    "a compaction neither adds nor loses a live row",
  );
  return removed.map((file, index) => ({ ...file, copies: index === 0 ? copies : [] }));
}
