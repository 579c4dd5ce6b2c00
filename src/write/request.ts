// What a write is given, and the finding of its target.
import type { BindOptions } from "../bind/bind.js";
import {
  type CallScope,
  openWorkspace,
  sqlOf,
  type Workspace,
  type WorkspaceServices,
} from "../bind/workspace.js";
import type { Clusters } from "../cluster/clusters.js";
import { expressionsOf, type Statement } from "../sql/tree.js";
import type { Offsets, OffsetsUpdate, Txn } from "../table/change-set.js";
import type { Snapshot, TableStore } from "../table/snapshot.js";
import type { Device, Devices } from "../tasks/probe/devices.js";
import type { TaskOptions } from "../tasks/progress.js";

export interface WriteServices extends WorkspaceServices {
  /** Writers with the same one queue their commits. */
  readonly writerGroup: object;
  readonly clusters: Clusters;
  readonly devices: Devices;
  readonly filesPerTask: number;
}

export interface WriteSettings extends BindOptions, TaskOptions {
  readonly device?: Device;
  readonly dryRun?: boolean;
  readonly maxDeleted?: number;
  readonly onConflict?: "repair" | "fail";
  readonly txn?: Txn;
  /** The write is skipped unless the table has the `expected` offsets for the partitions that it moves. */
  readonly offsets?: OffsetsUpdate & { readonly expected: Offsets };
  /** Whether it commits even if it changes nothing. */
  readonly alwaysCommits?: boolean;
  /** The write is skipped on a state of which this is true. */
  readonly isDoneIn?: (snapshot: Snapshot) => boolean;
}

export interface WriteRequest extends CallScope {
  /** A store, or a bound name or location. */
  readonly target: TableStore | string;
  readonly branch?: string;
  readonly statement: Statement;
}

export interface OpenWrite {
  readonly workspace: Workspace;
  readonly store: TableStore;
  readonly statement: Statement;
}

/** The caller must close the workspace's session. */
export async function openWrite(services: WorkspaceServices, request: WriteRequest): Promise<OpenWrite> {
  const { target, branch, statement } = request;
  const texts = [
    ...expressionsOf(statement),
    ...sqlOf(statement.source?.input),
    statement.joined?.from ?? "",
    statement.returning ?? "",
  ];
  const workspace = await openWorkspace(services, request, texts);
  try {
    const store = typeof target === "string" ? await workspace.inputs.names.resolveTarget(target) : target;
    return { workspace, statement, store: branch === undefined ? store : store.onBranch(branch) };
  } catch (error) {
    await workspace.session.close();
    throw error;
  }
}
