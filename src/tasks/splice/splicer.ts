// Writes a file out of the chunks of others that did not change, and newly encoded ones for the rest.
import path from "node:path";
import type { Session } from "../../duckdb/session.js";
import type { SessionPool } from "../../duckdb/session-pool.js";
import { invariant, present } from "../../errors.js";
import { addIndexes } from "../../key-index/embedded/add-indexes.js";
import { carryIndex } from "../../key-index/embedded/carry-index.js";
import { assemble, type AssembledFile, type FileContent } from "../../parquet/assemble.js";
import type { Chunk, ChunkedFile, ChunkGroup } from "../../parquet/chunks.js";
import { type TargetShape, targetShape } from "../../parquet/copyable.js";
import { checkChunks } from "../../scan/fetch.js";
import { emptyScan } from "../../scan/scan.js";
import type { NewFile } from "../../table/files.js";
import type { Field } from "../../table/schema.js";
import type { ReadLayout, WriteLayout } from "../../table/snapshot.js";
import { getOrCreate, mapConcurrently, packed, sum } from "../../util/collections.js";
import { storedColumns } from "../output/copy-statement.js";
import { withOutputFolder } from "../output/output-folder.js";
import { ROW_GROUP_ROWS } from "../output/parquet-tuning.js";
import { indexedColumns } from "../output/write-files.js";
import type { TaskServices } from "../tasks.js";
import { encode, type Encoding } from "./encoding.js";
import { groupRows } from "./group-rows.js";
import { groupRuns } from "./group-runs.js";
import {
  type EncodedColumn,
  encodedColumns,
  isRequiredIn,
  markedShape,
  requiredColumns,
} from "./markings.js";
import { splicedMetrics } from "./metrics.js";
import { type Original, type PlannedGroup, planOriginal, type SpliceInput } from "./original.js";

/** Each query holds one of Node's four threads for files, and one must be left. */
const MAX_QUERIES = 3;
/** For each thread. With less, one query runs at a time. */
const POOLED_FROM_MEMORY = 400e6;
/** DuckDB holds a row group's values until it has them all, so those of a large one are encoded a few columns at a time. */
const DECODED_BYTES = 128e6;
const VALUE_BYTES = 16;

export function spliceConcurrency({ threads, memoryPerThread }: Session): number {
  return threads > 1 && memoryPerThread >= POOLED_FROM_MEMORY ? MAX_QUERIES : 1;
}

export interface Splice {
  /** In the order of their rows. A query gives rows that are all encoded, with the columns by name. */
  readonly parts: readonly (SpliceInput | { readonly query: string })[];
  /** Stored beside the table's columns. */
  readonly hidden: readonly Field[];
}

/** What the steps of one splice share. */
interface Draft {
  readonly pool: SessionPool;
  readonly columns: readonly Field[];
  readonly encode: (session: Session, encoding: Omit<Encoding, "layout">) => Promise<ChunkedFile>;
}

function joinedGroups(
  rows: readonly number[],
  columns: readonly (readonly (readonly Chunk[])[])[],
): ChunkGroup[] {
  return rows.map((count, group) => ({ rows: count, chunks: columns.flatMap((own) => present(own[group])) }));
}

/** The original, less the chunks whose marking is not the new file's. */
function underMarkings(original: Original, isRequired: (place: number) => boolean): Original {
  const groups = original.groups.map((group) => ({
    ...group,
    copies: group.copies.map((chunks, place) =>
      isRequiredIn(original, place) === isRequired(place) ? chunks : undefined,
    ),
  }));
  return { ...original, groups };
}

/** One statement's, or one compaction's. */
export class Splicer {
  /** By the number of hidden columns. */
  readonly #targets = new Map<number, Promise<TargetShape>>();

  constructor(
    private readonly services: TaskServices,
    private readonly read: ReadLayout,
    private readonly layout: WriteLayout,
  ) {}

  /** The queries among the parts run on the services' own session, which must then be idle. */
  splice(pool: SessionPool, { parts, hidden }: Splice): Promise<NewFile> {
    const { session, owned, ambient } = this.services;
    const { layout } = this;
    const name = `part-${ambient.uuid()}.parquet`;
    return withOutputFolder(session, owned, layout, async (folder) => {
      let pieces = 0;
      const draft: Draft = {
        pool,
        columns: storedColumns(layout, hidden),
        encode: (on, encoding) =>
          encode(on, path.join(folder.path, `piece-${++pieces}`), { ...encoding, layout }),
      };
      const { content, originals } = await this.#contentOf(draft, parts, hidden);
      const local = path.join(folder.path, name);
      const file = { ...(await assemble(local, content, session.signal)), path: local };
      const metrics = await splicedMetrics(pool, content, file, draft.columns);
      const sizeBytes = await this.#index(draft, file, parts.length === 1 ? originals[0] : undefined, hidden);
      const published = await folder.publish(name, sizeBytes);
      const copied = originals.flatMap(({ groups }) =>
        groups.flatMap(({ copies }) => copies.flatMap((own) => own ?? [])),
      );
      return {
        ...published,
        recordCount: sum(content.groups, ({ rows }) => rows),
        partition: [],
        metrics,
        copiedBytes: sum(copied, ({ length }) => length),
      };
    });
  }

  async #contentOf(
    draft: Draft,
    parts: Splice["parts"],
    hidden: readonly Field[],
  ): Promise<{ content: FileContent; originals: Original[] }> {
    const { pool, columns } = draft;
    const loose = new Map<Splice["parts"][number], { rows: number[]; columns: EncodedColumn[] }>();
    for (const part of parts) {
      if (!("query" in part)) continue;
      const file = await draft.encode(this.services.session, { query: part.query, columns });
      loose.set(part, { rows: file.groups.map(({ rows }) => rows), columns: encodedColumns(file) });
    }
    const target = await getOrCreate(this.#targets, hidden.length, async () =>
      targetShape((await pool((on) => draft.encode(on, { query: emptyScan(columns), columns }))).shape),
    );
    const inputs = parts.filter((part) => "file" in part);
    const planned = await mapConcurrently(inputs, (input) =>
      planOriginal(pool, input, { read: this.read, layout: this.layout, columns, target }),
    );
    const required = requiredColumns(
      columns,
      planned,
      Array.from(loose.values(), (own) => own.columns),
    );
    const isRequired = (place: number): boolean => required.has(present(columns[place]));
    const originals = planned.map((original) => underMarkings(original, isRequired));

    const groups: ChunkGroup[][] = [];
    for (const part of parts) {
      const own = loose.get(part);
      const original = originals[inputs.indexOf(part as SpliceInput)];
      if (own)
        groups.push(
          joinedGroups(
            own.rows,
            own.columns.map((column, place) => column.chunks(isRequired(place))),
          ),
        );
      if (!original) continue;
      const runs = groupRuns(original.groups);
      const written = await mapConcurrently(
        runs,
        (run) => this.#groupsOf(draft, original, run, required),
        MAX_QUERIES,
      );
      const byGroup = new Map(
        runs.flatMap((run, at) => run.map((group, place) => [group, written[at]?.[place]])),
      );
      groups.push(original.groups.flatMap((group) => present(byGroup.get(group))));
    }
    return { content: { shape: markedShape(target, isRequired), groups: groups.flat() }, originals };
  }

  /** For each of the run: one row group, or several for a large one of which nothing is copied. */
  async #groupsOf(
    draft: Draft,
    original: Original,
    run: readonly PlannedGroup[],
    required: ReadonlySet<Field>,
  ): Promise<ChunkGroup[][]> {
    const { pool, columns } = draft;
    const { file, updates, places } = original;
    const { stored, copies, dropped } = present(run[0]);
    const groups = run.map(({ group }) => group);
    const wanted = groups.map(({ rows }) => rows - dropped.length);
    const rows = present(wanted[0]);
    const due = [...columns.entries()].filter(([place]) => !copies[place]);
    const maySplit = due.length === columns.length && rows >= 2 * ROW_GROUP_ROWS;
    const oneByOne = async (): Promise<ChunkGroup[][]> =>
      (
        await mapConcurrently(run, (own) => this.#groupsOf(draft, original, [own], required), MAX_QUERIES)
      ).flat();

    const decodedBytes = ([place]: [number, Field]): number =>
      sum(places[place]?.leaves ?? [], (leaf) => {
        const { num_values: values, total_uncompressed_size: bytes } = present(stored.chunks[leaf]).metadata;
        return VALUE_BYTES * Number(values) + Number(bytes);
      }) || VALUE_BYTES * rows;
    const limit = maySplit ? Infinity : Math.min(DECODED_BYTES, this.services.session.memoryPerThread / 8);
    // A query holds several of its groups at once.
    if (run.length > 1 && (maySplit || file.isOdd || 2 * sum(due, decodedBytes) > limit)) return oneByOne();
    await checkChunks(this.services.session, file, {
      columns: due.map(([, column]) => column),
      rowGroups: groups,
    });

    const updated = Uint32Array.from(run.flatMap((own) => Array.from(own.updated)));
    const chunks = columns.map((_, place) =>
      run.flatMap((own) => (own.copies[place] ? [own.copies[place]] : [])),
    );
    let counts = wanted;
    for (const batch of packed(due, decodedBytes, limit)) {
      const own = batch.map(([, column]) => column);
      const piece = await pool(async (on) => {
        const query = await groupRows(on, { read: this.read, file, groups, dropped, updated, updates }, own);
        const groupRowCount = maySplit
          ? undefined
          : run.length > 1
            ? rows
            : Math.max(rows + 1, ROW_GROUP_ROWS);
        return draft.encode(on, { query, columns: own, required, rows: groupRowCount });
      });
      counts = piece.groups.map((encoded) => encoded.rows);
      const isAsWanted = counts.join() === wanted.join();
      if (!isAsWanted && run.length > 1) return oneByOne();
      invariant(
        isAsWanted || (maySplit && sum(counts, Number) === rows),
        "a row group is encoded with all its rows",
      );
      for (const [at, column] of encodedColumns(piece).entries()) {
        const [place, field] = present(batch[at]);
        chunks[place] = column.chunks(required.has(field));
      }
    }
    const joined = joinedGroups(counts, chunks);
    return maySplit ? [joined] : joined.map((group) => [group]);
  }

  /** Returns the file's size with its key index. `original` is the one file that its rows come from, if there is one. */
  async #index(
    { pool, columns }: Draft,
    file: AssembledFile & { readonly path: string },
    original: Original | undefined,
    hidden: readonly Field[],
  ): Promise<number> {
    const indexed = indexedColumns(this.layout, hidden);
    if (!indexed) return file.sizeBytes;
    const isCopied = ({ id }: Field): boolean => {
      const place = columns.findIndex((column) => column.id === id);
      return original?.groups.every(({ copies }) => copies[place]) ?? false;
    };
    const hasSameRowIds = indexed.rowId !== undefined && isCopied(indexed.rowId);
    const carried =
      original?.dropped.size === 0 && indexed.key.every(isCopied)
        ? await carryIndex(this.services, original.file, { ...file, hasSameRowIds }, indexed)
        : undefined;
    return carried ?? present((await pool((on) => addIndexes(on, [file.path], indexed)))[0]);
  }
}
