import { bind } from "../bind/bind.js";
import { asRevised } from "../bind/bound.js";
import { prepareSelect } from "../bind/query/select.js";
import { type CallScope, openWorkspace, type Workspace } from "../bind/workspace.js";
import { rescanning, rescanningBatches, type Sliceable } from "../duckdb/rescan.js";
import { ResultChunk, rowBatches } from "../duckdb/result-chunk.js";
import { Pruner } from "../scan/prune.js";
import { stageRows } from "../sources/rows.js";
import { sourceQuery } from "../sources/staged.js";
import { typeSource } from "../sources/typing/typed.js";
import type { ReadCommand, WriteCommand } from "../sql/command.js";
import { outlineOf, type SqlQuery } from "../sql/tree.js";
import { eachWithCallSignal } from "../storage/call-signal.js";
import type { Schema } from "../table/schema.js";
import { countLookups } from "../tasks/probe/embedded-matcher.js";
import { sum } from "../util/collections.js";
import { openWrite } from "../write/request.js";
import { type Runner, withOverwriteMode } from "./runner.js";
import { shownRows } from "./sql/show.js";
import type { Row } from "./types/values.js";
import type { WriteOptions } from "./types/writing.js";

/** A statement that only reads, and what its names stand for. */
export interface Read {
  readonly command: ReadCommand;
  readonly scope: CallScope;
  readonly options: WriteOptions;
  readonly views?: readonly string[];
}

/** Binds and prunes, and reads no more of the target's data files than their footers. */
async function explainWrite(runner: Runner, { scope, options }: Read, command: WriteCommand): Promise<Row> {
  const request = {
    ...scope,
    target: command.target,
    statement: withOverwriteMode(command.statement, options),
    branch: options.branch,
  };
  const { workspace, store, statement } = await openWrite(runner.services, request);
  const { session } = workspace;
  try {
    const snapshot = await store.snapshot();
    const bound = await bind(workspace, statement, snapshot, options);
    const { operation, plan, sourceRows, ignoredColumns, changedColumns } = bound;
    const { kept } = await new Pruner(session, plan).prune(asRevised(snapshot, bound));
    const { total } = await snapshot.listFiles((summaries) => Promise.resolve(summaries.map(() => false)));
    const filesLookedUp = await countLookups(workspace, plan, kept);
    const names = (columns: Schema): string[] => columns.map(({ name }) => name);
    return {
      operation,
      table: store.location,
      version: snapshot.version,
      mode: plan.write.mode,
      filesTotal: total,
      filesPruned: total - kept.length,
      filesLookedUp,
      filesScanned: kept.length - filesLookedUp,
      probeColumns: names(plan.probeColumns),
      lateColumns: names(plan.lateColumns),
      ignoredColumns,
      changedColumns,
      ...(await runner.services.devices.explain({
        device: options.device ?? "auto",
        session,
        plan,
        sourceRows,
      })),
    };
  } finally {
    await session.close();
  }
}

async function explainSelect({ session, inputs }: Workspace, text: string): Promise<Row> {
  const filesTotal = sum(inputs.scans, (scan) => scan.total);
  const filesLookedUp = sum(inputs.scans, (scan) => scan.lookedUp);
  const filesScanned = sum(inputs.scans, (scan) => scan.scanned);
  const filesPruned = filesTotal - filesLookedUp - filesScanned;
  const columns = (await session.columns(text)).map(({ name, type }) => `${name} ${type.toString()}`);
  return { operation: "SELECT", filesTotal, filesPruned, filesLookedUp, filesScanned, columns };
}

/** Binds a query without running it. */
export async function columnNamesOf(
  { services }: Runner,
  scope: CallScope,
  sql: SqlQuery,
): Promise<string[]> {
  const { session, inputs } = await openWorkspace(services, { ...scope, onlyReads: true }, [outlineOf(sql)]);
  try {
    const { text } = await rescanning(() => prepareSelect(session, inputs, sql, { isOnlyExplained: true }));
    return (await session.columns(text)).map(({ name }) => name);
  } catch (error) {
    throw await inputs.blame(error);
  } finally {
    await session.close();
  }
}

/** The rows of SHOW, DESCRIBE and EXPLAIN, which are few. */
function describe(
  runner: Runner,
  read: Read,
  command: Exclude<ReadCommand, { kind: "query" }>,
): Promise<Row[]> {
  const { scope, views = [] } = read;
  const inner = command.kind === "explain" ? command.command : command;
  const work = async (): Promise<Row[]> => {
    if (inner.kind === "write") return [await explainWrite(runner, read, inner)];
    const texts = inner.kind === "query" ? [outlineOf(inner.sql)] : [];
    const workspace = await openWorkspace(runner.services, { ...scope, onlyReads: true }, texts);
    const { session, inputs } = workspace;
    const rows = async (): Promise<Row[]> => {
      if (inner.kind !== "query") return shownRows(workspace, runner.services.catalogs, scope, inner, views);
      const { text } = await prepareSelect(session, inputs, inner.sql, { isOnlyExplained: true });
      return [await explainSelect(workspace, text)];
    };
    return rescanning(() =>
      rows().catch(async (error: unknown) => {
        throw await inputs.blame(error);
      }),
    ).finally(() => session.close());
  };
  return runner.track(work, scope.signal);
}

async function* selectBatches<Batch extends Sliceable<Batch>>(
  runner: Runner,
  scope: CallScope,
  sql: SqlQuery,
  deliver: (chunks: AsyncIterable<ResultChunk>) => AsyncIterable<Batch>,
): AsyncGenerator<Batch> {
  const { session, inputs } = await runner.track(() =>
    openWorkspace(runner.services, { ...scope, onlyReads: true }, [outlineOf(sql)]),
  );
  let repeatsOrder = false;
  async function* run(): AsyncGenerator<Batch> {
    try {
      const query = await prepareSelect(session, inputs, sql, { isOnlyExplained: false });
      ({ repeatsOrder } = query);
      yield* deliver(query.chunks());
    } catch (error) {
      throw await inputs.blame(error);
    }
  }
  try {
    yield* rescanningBatches(run, () => repeatsOrder);
  } finally {
    await session.close();
  }
}

/** Their types are those that they would get in a new table. */
async function* asChunks({ services }: Runner, rows: readonly Row[]): AsyncGenerator<ResultChunk> {
  const session = await services.engine.openSession();
  try {
    const typed = await typeSource(session, await (await stageRows(session, rows, false)).stage());
    yield* typed.columns.length > 0 ? session.results(sourceQuery(typed)) : [new ResultChunk([])];
  } finally {
    await session.close();
  }
}

/** Streams the rows with their types. There is always a chunk. */
export async function* readChunks(runner: Runner, read: Read): AsyncGenerator<ResultChunk> {
  const { command, scope } = read;
  yield* command.kind === "query"
    ? eachWithCallSignal(
        scope.signal,
        selectBatches(runner, scope, command.sql, (chunks) => chunks),
      )
    : asChunks(runner, await describe(runner, read, command));
}

export async function* readBatches(runner: Runner, read: Read): AsyncGenerator<Row[]> {
  const { command } = read;
  if (command.kind === "query") yield* rowBatches(readChunks(runner, read));
  else yield await describe(runner, read, command);
}

async function* asOneBatch(chunks: AsyncIterable<ResultChunk>): AsyncGenerator<Row[]> {
  const all: Row[][] = [];
  for await (const rows of rowBatches(chunks)) all.push(rows);
  yield all.flat();
}

/** All the rows at once. Since none is given early, any query can be run again. */
export async function readRows(runner: Runner, read: Read): Promise<Row[]> {
  const { command, scope } = read;
  if (command.kind !== "query") return describe(runner, read, command);
  let all: Row[] = [];
  for await (const rows of eachWithCallSignal(
    scope.signal,
    selectBatches(runner, scope, command.sql, asOneBatch),
  ))
    all = rows;
  return all;
}
