import type { Catalogs } from "../catalogs/catalogs.js";
import type { Tables } from "../catalogs/tables.js";
import { stopClock } from "../duckdb/clock.js";
import type { Engine } from "../duckdb/engine.js";
import type { Session } from "../duckdb/session.js";
import { invalidOption } from "../errors.js";
import { type Input, outlineOf, type ValuesList } from "../sql/tree.js";
import type { Storage } from "../storage/storage.js";
import { repeatedName } from "../table/schema.js";
import type { Ambient } from "../util/ambient.js";
import { Inputs } from "./query/inputs.js";
import type { Feed } from "./query/table-relations.js";

/** One call's session, and what its names stand for. */
export interface Workspace {
  readonly session: Session;
  readonly inputs: Inputs;
  readonly storage: Storage;
  readonly ambient: Ambient;
  /** The call's `now()`. */
  readonly nowMs: number;
}

export interface WorkspaceServices extends Pick<Workspace, "storage" | "ambient"> {
  readonly engine: Engine;
  readonly tables: Tables;
  readonly catalogs: Catalogs;
  readonly feed: Feed;
}

export type NamedInputs = readonly (readonly [string, Input])[];

/** What a call gives beside its SQL. */
export interface CallScope {
  readonly namedInputs?: NamedInputs;
  readonly catalog?: string;
  readonly namespace?: readonly string[];
  readonly signal?: AbortSignal;
  /** Whether it is a query, whose rows go into no table. */
  readonly onlyReads?: boolean;
}

export function sqlOf(input: Input | ValuesList | undefined): string[] {
  if (input?.kind === "values") return input.rows.flat().map(outlineOf);
  return input?.kind === "query" ? [outlineOf(input.sql)] : [];
}

/** The caller must close the session. `ownTexts` is the call's SQL beside that of its named inputs. */
export async function openWorkspace(
  { engine, storage, tables, catalogs, ambient, feed }: WorkspaceServices,
  { namedInputs = [], catalog, namespace, signal, onlyReads = false }: CallScope,
  ownTexts: readonly string[],
): Promise<Workspace> {
  const defaultCatalog = catalog === undefined ? undefined : catalogs.nameOf(catalog);
  const bindings = namedInputs.map(([name, input]) => ({ name, input }));
  const repeated = repeatedName(bindings.map(({ name }) => name));
  if (repeated !== undefined) throw invalidOption(`The name "${repeated}" is bound twice`);
  const texts = [...ownTexts, ...bindings.flatMap(({ input }) => sqlOf(input))];
  const session = await engine.openSession(signal);
  const nowMs = ambient.nowMs();
  try {
    await stopClock(session, texts, nowMs);
    // A query shows what a division by zero gives, where a write must not store it.
    if (onlyReads) await session.run("SET SESSION ieee_floating_point_ops = true");
  } catch (error) {
    await session.close();
    throw error;
  }
  const inputs = new Inputs({
    session,
    storage,
    tables,
    catalogs,
    defaultCatalog,
    namespace,
    feed,
    bindings,
    texts,
    onlyReads,
  });
  return { session, storage, ambient, nowMs, inputs };
}
