// Runs one job: picks its source, connects again after what may pass, and reports how it stands.
import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { CommitUnknownError, ConflictError, LakemergeError, messageOf, StorageError } from "../errors.js";
import type { StreamHost } from "../streaming/store-target.js";
import type { ChangeSource, MirrorContext } from "./change-source.js";
import { Destination } from "./destination.js";
import { Job } from "./job.js";
import { serveMetrics } from "./metrics.js";
import type { MirroredTable } from "./mirrored-table.js";
import type { MirrorOptions, MirrorResult, MirrorStatus, MirrorWarning } from "./types.js";

const STATUS_INTERVAL_MS = 1000;
const FIRST_WAIT_MS = 250;
const LONGEST_WAIT_MS = 15_000;
/** With `once`, a scheduler must hear of a failure. These take about a minute. */
const TRIES_IF_ONCE = 10;

/** The tables' own positions settle an unknown outcome, and any race. */
function mayPass(error: unknown): boolean {
  return (
    error instanceof ConflictError ||
    error instanceof CommitUnknownError ||
    (error instanceof StorageError && error.code === "UNAVAILABLE")
  );
}

function warnProcess({ code, message }: MirrorWarning): void {
  process.emitWarning(message, { type: "LakemergeWarning", code });
}

class Mirror implements MirrorContext {
  readonly signal: AbortSignal;
  /** By the source's name. The source keeps it up to date. */
  readonly tables = new Map<string, MirroredTable>();
  readonly #stop = new AbortController();
  readonly #warnings = new Map<string, MirrorWarning>();
  #state: MirrorStatus["state"] = "starting";
  #outOfTouchSinceMs: number | undefined;

  constructor(
    readonly host: StreamHost,
    readonly job: Job,
    readonly destination: Destination,
  ) {
    const { signal } = job.options;
    this.signal = AbortSignal.any([this.#stop.signal, ...(signal ? [signal] : [])]);
    setMaxListeners(0, this.signal);
  }

  warn(warning: MirrorWarning): void {
    this.#warnings.set(warning.code, warning);
    this.#notify(() => (this.job.options.onWarning ?? warnProcess)(warning));
  }

  report(state: MirrorStatus["state"]): void {
    this.#state = state;
    this.#outOfTouchSinceMs = state === "reconnecting" ? (this.#outOfTouchSinceMs ?? Date.now()) : undefined;
  }

  async run(source: ChangeSource): Promise<MirrorResult> {
    const { check, verify, drop, metrics, onStatus } = this.job.options;
    const status = (): MirrorStatus => this.#statusOf(source);
    const ticking = <T>(work: Promise<T>): Promise<T> => {
      const ticker = setInterval(() => {
        this.#notify(() => onStatus?.(status()));
      }, STATUS_INTERVAL_MS);
      return work.finally(() => {
        clearInterval(ticker);
      });
    };
    let problems: string[] | undefined;
    if (check) problems = await source.check();
    else if (verify) problems = await ticking(Promise.resolve(source.verify?.()));
    else if (drop) await source.drop?.();
    else {
      const stopServing = metrics === undefined ? undefined : await serveMetrics(metrics, status);
      await ticking(this.#follow(source)).finally(stopServing);
    }
    return { ...status(), problems: problems ?? [], warnings: [...this.#warnings.values()] };
  }

  /** A callback that fails ends the job with its error. */
  #notify(callback: () => unknown): void {
    new Promise((resolve) => {
      resolve(callback());
    }).catch((error: unknown) => {
      this.#stop.abort(error);
    });
  }

  async #follow(source: ChangeSource): Promise<void> {
    const { signal } = this;
    const { once } = this.job.options;
    for (let tries = 1; !signal.aborted; tries++) {
      const startMs = Date.now();
      try {
        await source.follow();
        if (once) return;
      } catch (error) {
        if (signal.reason !== undefined) break;
        if (Date.now() - startMs > 4 * LONGEST_WAIT_MS && this.#state === "running") tries = 1;
        // A source that has never answered is probably not there.
        if (!mayPass(error) || this.#state === "starting" || (once && tries >= TRIES_IF_ONCE)) {
          const advice = await source.afterFailure?.();
          if (advice !== undefined && error instanceof LakemergeError) error.message += `\n${advice}`;
          throw error;
        }
        this.report("reconnecting");
        this.warn({ code: "RECONNECTING", message: `${messageOf(error)}. The mirror will try again` });
        await sleep(Math.min(FIRST_WAIT_MS * 2 ** (tries - 1), LONGEST_WAIT_MS), undefined, { signal }).catch(
          () => undefined,
        );
      }
    }
    (once ? signal : this.#stop.signal).throwIfAborted();
  }

  #statusOf(source: ChangeSource): MirrorStatus {
    const nowMs = Date.now();
    const tables = Array.from(this.tables.values(), ({ source: name, place, tally }) => {
      const sinceMs = Math.min(source.pendingSinceMs(name) ?? nowMs, this.#outOfTouchSinceMs ?? nowMs);
      return {
        source: name,
        table: place.shown,
        ...tally.figures(nowMs),
        lagSeconds: Math.round((nowMs - sinceMs) / 100) / 10,
      };
    });
    const { name, slotBytes } = source;
    return { name, state: this.#state, ...(slotBytes !== undefined && { slotBytes }), tables };
  }
}

export async function mirror(host: StreamHost, options: MirrorOptions): Promise<MirrorResult> {
  const job = new Job(options);
  const running = new Mirror(host, job, await host.track(() => Destination.open(host.services, job)));
  return running.run(
    job.kind === "Kafka"
      ? new (await import("./kafka/source.js")).KafkaSource(running, running.tables)
      : new (await import("./postgres/source.js")).PostgresSource(running, running.tables),
  );
}
