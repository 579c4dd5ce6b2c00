// A table of a lake, as a stream's target.
import { compact } from "../maintenance/compact.js";
import { vacuum } from "../maintenance/vacuum.js";
import type { TableStore } from "../table/snapshot.js";
import type { WriteServices } from "../write/request.js";
import { misspellingCheck, roundingCheck } from "./stream-fields.js";
import { StreamWriter } from "./stream-writer.js";
import type { StreamSettings, StreamTarget } from "./target.js";

export interface StreamHost {
  readonly services: WriteServices;
  /** Runs work that closing the lake waits for. */
  track<T>(work: () => Promise<T>, signal?: AbortSignal): Promise<T>;
}

/** Each step is tracked alone, so that closing the lake need not wait for an endless stream. */
export function storeTarget(host: StreamHost, store: TableStore, settings: StreamSettings): StreamTarget {
  const { services } = host;
  const writer = new StreamWriter(services, store, settings);
  return {
    snapshot: () => host.track(() => store.snapshot()),
    rowCheck: (schema) => (settings.isMirror ? roundingCheck(schema) : misspellingCheck(schema, settings)),
    write: (rows, schema, offsets) => host.track(() => writer.write(rows, schema, offsets)),
    dryRun: (rows, schema) => host.track(() => writer.write(rows, schema, undefined, true)),
    compact: (signal) => host.track(() => compact(services, store, { isIncremental: true, signal }), signal),
    vacuum: (given) => host.track(() => vacuum(services, store, given), given.signal),
    nowMs: () => services.ambient.nowMs(),
  };
}
