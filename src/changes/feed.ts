// Walks a table's commits, and waits for new ones. It never asks which format it has.
import type { Engine } from "../duckdb/engine.js";
import { castText } from "../duckdb/literals.js";
import { quoteName } from "../duckdb/quote.js";
import { ResultChunk } from "../duckdb/result-chunk.js";
import { engineType } from "../duckdb/types.js";
import type { Row } from "../duckdb/values.js";
import {
  InvalidInputError,
  invalidOption,
  isMissingFile,
  present,
  UnsupportedFeatureError,
} from "../errors.js";
import { leafSql } from "../scan/scan.js";
import type { Storage } from "../storage/storage.js";
import {
  CHANGE_TYPE,
  COMMIT_TIMESTAMP,
  COMMIT_VERSION,
  changesExpired,
  FEED_COLUMNS,
  type FeedCommit,
} from "../table/feed.js";
import { scalarText } from "../table/scalar.js";
import { dottedName, type Field, foldName, leavesOf, newField, requireNamed } from "../table/schema.js";
import type { ReadLayout, CommitRange, TableStore, Timeline } from "../table/snapshot.js";
import type { CommitSelector, VersionSelector } from "../table/versions.js";
import type { Ambient } from "../util/ambient.js";
import { commitRows, type RowShape } from "./commit-rows.js";

/** The end of one commit in a change feed. */
export interface CommitMark {
  readonly version: number;
  /** Iceberg only. */
  readonly snapshotId?: bigint;
  /** As in the commit's rows. */
  readonly timestamp: string;
  /** How many rows the feed gave for it. */
  readonly changes: number;
}

export interface FeedRequest {
  readonly engine: Engine;
  readonly storage: Storage;
  readonly ambient: Ambient;
  readonly store: TableStore;
  readonly from: VersionSelector;
  readonly to: VersionSelector | undefined;
  readonly key?: readonly string[];
  readonly columns?: readonly string[];
  /** Present if the feed follows the table. */
  readonly pollIntervalMs?: number;
  readonly signal: AbortSignal | undefined;
  readonly onCommit?: (commit: CommitMark) => unknown;
}

/** A wait is cut into naps of this length, since a lake tells nobody that it was closed. */
const NAP_MS = 100;
const [LONG, MOMENT] = [{ kind: "long" }, { kind: "timestamptz" }] as const;

function assertWanted({ engine, signal }: FeedRequest): void {
  signal?.throwIfAborted();
  engine.assertOpen();
}

async function wait(request: FeedRequest, ms: number): Promise<void> {
  for (let left = ms; left > 0; left -= NAP_MS) {
    await request.ambient.sleep(Math.min(left, NAP_MS), request.signal);
    assertWanted(request);
  }
}

function shapeOf({ store, columns, key }: FeedRequest, range: CommitRange): RowShape {
  const { schema } = range.layout;
  const clash = schema.find(({ name }) => FEED_COLUMNS.includes(foldName(name)));
  if (clash) {
    throw new UnsupportedFeatureError(
      `${store.location} has no change feed, since the feed needs the name of its column "${clash.name}"`,
    );
  }
  const named = (name: string): Field => requireNamed(schema, name, store.location);
  const keySql = (name: string): string => {
    const leaf = leavesOf(schema).find(({ path }) => dottedName(path) === name);
    return leaf ? leafSql(leaf) : quoteName(named(name).name);
  };
  return { columns: [...new Set(columns?.map(named) ?? schema)], key: (key ?? range.key).map(keySql) };
}

async function* commitBatches(
  request: FeedRequest,
  layout: ReadLayout,
  shape: RowShape,
  { version, snapshotId, timestampMs, content }: FeedCommit,
): AsyncGenerator<ResultChunk, CommitMark> {
  const timestamp = scalarText({ kind: "timestamptz" }, BigInt(Math.trunc(timestampMs)) * 1000n);
  let changes = 0;
  if (content.files.length > 0) {
    // A session of its own, so that nothing of a commit outlasts it.
    const session = await request.engine.openSession(request.signal);
    try {
      const constants = [
        `${castText(String(version), LONG)} AS ${COMMIT_VERSION}`,
        `${castText(timestamp, MOMENT)} AS ${COMMIT_TIMESTAMP}`,
      ];
      for await (const rows of commitRows(
        { session, storage: request.storage, layout },
        content,
        shape,
        constants,
      )) {
        changes += rows.length;
        yield rows;
      }
    } catch (error) {
      throw asExpiry(error, request.store, `in version ${version}`);
    } finally {
      await session.close();
    }
  }
  return { version, ...(snapshotId !== undefined && { snapshotId }), timestamp, changes };
}

/** Clean-up deletes the files of old versions, whether or not their commits are still listed. */
function asExpiry(error: unknown, { location }: TableStore, what: string): unknown {
  return isMissingFile(error) ? changesExpired(location, what, error.message) : error;
}

async function* commitsOf(
  store: TableStore,
  { commits }: CommitRange,
  first: number,
): AsyncGenerator<FeedCommit> {
  let next = first;
  try {
    for await (const commit of commits) {
      yield commit;
      next = commit.version + 1;
    }
  } catch (error) {
    throw asExpiry(error, store, `from version ${next}`);
  }
}

async function untagged(store: TableStore, at: VersionSelector): Promise<CommitSelector> {
  return "tag" in at ? { snapshotId: present((await store.snapshot(at)).snapshotId) } : at;
}

async function boundsOf(request: FeedRequest, timeline: Timeline): Promise<{ first: number; last: number }> {
  const { store, pollIntervalMs } = request;
  const [from, to] = [await untagged(store, request.from), request.to && (await untagged(store, request.to))];
  const first = await timeline.firstFrom(from);
  const last = to ? await timeline.lastUpTo(to) : Infinity;
  const notFound = (version: number): InvalidInputError =>
    new InvalidInputError(
      "VERSION_NOT_FOUND",
      `${store.location} has no version ${version}: its newest is ${timeline.newest}`,
    );
  if (first > timeline.newest + 1) throw notFound(first);
  if (to && last > timeline.newest && pollIntervalMs === undefined) throw notFound(last);
  // A span of time may well hold no commit.
  if (to && last < first - 1 && !("timestampMs" in from) && !("timestampMs" in to))
    throw invalidOption(`A feed cannot run from version ${first} back to ${last}`);
  return { first, last };
}

function emptyChunk({ columns }: RowShape): ResultChunk {
  const own = [
    newField(CHANGE_TYPE, { kind: "string" }),
    newField(COMMIT_VERSION, LONG),
    newField(COMMIT_TIMESTAMP, MOMENT),
  ];
  return new ResultChunk([...columns, ...own].map(({ name, type }) => ({ name, type: engineType(type) })));
}

/** The feed's rows. An empty chunk comes first, and after each commit. */
export async function* feedChunks(request: FeedRequest): AsyncGenerator<ResultChunk> {
  const { store, from, pollIntervalMs, onCommit } = request;
  assertWanted(request);
  const log = store.changeLog();
  let timeline = await log.timeline();
  const { first, last } = await boundsOf(request, timeline);
  // A time may lie ahead of the commits that are still to come.
  let notBeforeMs = "timestampMs" in from ? from.timestampMs : -Infinity;
  for (let next = first; ;) {
    const end = Math.min(last, timeline.newest);
    const range = await timeline.commitRange(next, end);
    const shape = shapeOf(request, range);
    if (next === first) yield emptyChunk(shape);
    for await (const commit of commitsOf(store, range, next)) {
      assertWanted(request);
      if (commit.timestampMs < notBeforeMs) continue;
      notBeforeMs = -Infinity;
      const mark = yield* commitBatches(request, range.layout, shape, commit);
      yield emptyChunk(shape);
      await onCommit?.(mark);
    }
    if (pollIntervalMs === undefined || end === last) return;
    next = end + 1;
    assertWanted(request);
    while ((timeline = await log.timeline()).newest < next) await wait(request, pollIntervalMs);
  }
}

/** The feed's own columns are the same throughout a chunk, so they are converted once. */
export async function* feedRows(chunks: AsyncIterable<ResultChunk>): AsyncGenerator<Row[]> {
  for await (const chunk of chunks) {
    const [first] = chunk.slice(0, 1).rows();
    if (!first) continue;
    const rows = chunk.rows(chunk.columns.length - FEED_COLUMNS.length);
    for (const row of rows) {
      row[CHANGE_TYPE] = first[CHANGE_TYPE];
      row[COMMIT_VERSION] = Number(first[COMMIT_VERSION]);
      row[COMMIT_TIMESTAMP] = first[COMMIT_TIMESTAMP];
    }
    yield rows;
  }
}
