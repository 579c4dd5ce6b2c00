import { bind } from "../bind/bind.js";
import { asRevised } from "../bind/bound.js";
import { prepareSelect } from "../bind/query/select.js";
import { type CallScope, openWorkspace, type Workspace } from "../bind/workspace.js";
import { rescanning, rescanningBatches } from "../duckdb/rescan.js";
import { Pruner } from "../scan/prune.js";
import type { ReadCommand, ShowCommand, WriteCommand } from "../sql/command.js";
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

async function* asOneBatch(batches: AsyncIterable<Row[]>): AsyncGenerator<Row[]> {
  const all: Row[][] = [];
  for await (const rows of batches) all.push(rows);
  yield all.flat();
}

/** Yields the rows in batches. */
export function readBatches(runner: Runner, read: Read): AsyncGenerator<Row[]> {
  return eachWithCallSignal(
    read.scope.signal,
    batchesOf(runner, read, (batches) => batches),
  );
}

/** The like, for all the rows at once. Since none is given early, any query can be run again. */
export async function readRows(runner: Runner, read: Read): Promise<Row[]> {
  let all: Row[] = [];
  for await (const rows of eachWithCallSignal(read.scope.signal, batchesOf(runner, read, asOneBatch)))
    all = rows;
  return all;
}

async function* batchesOf(
  runner: Runner,
  read: Read,
  deliver: (batches: AsyncIterable<Row[]>) => AsyncIterable<Row[]>,
): AsyncGenerator<Row[]> {
  const { scope, views = [] } = read;
  const isExplain = read.command.kind === "explain";
  const command = read.command.kind === "explain" ? read.command.command : read.command;
  if (command.kind === "write") {
    yield [await runner.track(() => explainWrite(runner, read, command))];
    return;
  }
  const texts = command.kind === "query" ? [outlineOf(command.sql)] : [];
  const workspace = await runner.track(() =>
    openWorkspace(runner.services, { ...scope, onlyReads: true }, texts),
  );
  const { session, inputs } = workspace;
  let repeatsOrder = false;
  async function* run(): AsyncGenerator<Row[]> {
    try {
      if (command.kind !== "query") {
        yield await shownRows(workspace, runner.services.catalogs, scope, command as ShowCommand, views);
        return;
      }
      const query = await prepareSelect(session, inputs, command.sql, { isOnlyExplained: isExplain });
      ({ repeatsOrder } = query);
      if (isExplain) yield [await explainSelect(workspace, query.text)];
      else yield* deliver(query.batches());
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
