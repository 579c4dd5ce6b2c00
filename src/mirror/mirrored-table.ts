// One table of the lake that a mirror writes. Its batches go through a stream, which also keeps it in shape.
import { type NamedInputs, openWorkspace } from "../bind/workspace.js";
import type { Engine } from "../duckdb/engine.js";
import { damagedFile, InvalidInputError, LakemergeError, present } from "../errors.js";
import { alterStatement } from "../sql/shapes.js";
import type { AlterStep, Statement } from "../sql/tree.js";
import { storeTarget } from "../streaming/store-target.js";
import { Stream } from "../streaming/stream.js";
import type { StreamSettings } from "../streaming/target.js";
import type { StreamEvent, StreamResult } from "../streaming/types.js";
import type { TableDefinition } from "../table/definition.js";
import type { Snapshot, TableStore } from "../table/snapshot.js";
import { jsonObjectOf } from "../util/json.js";
import type { WriteSettings } from "../write/request.js";
import type { WriteResult } from "../write/result.js";
import { Write } from "../write/write.js";
import { type MirrorContext, overtaken } from "./change-source.js";
import {
  type Columns,
  definitionOf,
  retentionProperties,
  SOURCE_PROPERTY,
  withFeatures,
} from "./definitions.js";
import type { Place } from "./destination.js";
import type { TableSettings } from "./job.js";
import { Tally } from "./tally.js";

/** Rows from files, and the position that they take the table to. */
export interface BulkWrite {
  readonly statement: Statement;
  readonly offsets: WriteSettings["offsets"];
  readonly namedInputs?: NamedInputs;
}

export class MirroredTable {
  readonly tally = new Tally();
  #store: TableStore | undefined;
  #stream: Stream | undefined;

  constructor(
    private readonly context: MirrorContext,
    readonly source: string,
    readonly place: Place,
  ) {}

  get store(): TableStore {
    return present(this.#store);
  }

  get engine(): Engine {
    return this.context.host.services.engine;
  }

  /** Looks for it anew, and forgets what was read. Undefined if there is no table yet. */
  async open(): Promise<Snapshot | undefined> {
    this.#stream = undefined;
    this.#store = await this.context.host.track(() => this.place.locator.find());
    if (this.#store && this.#store.format !== this.place.format)
      throw new InvalidInputError(
        "TABLE_EXISTS",
        `The table at ${this.place.shown} is ${this.#store.format}, and not ${this.place.format}`,
      );
    return this.#store && this.snapshot();
  }

  snapshot(): Promise<Snapshot> {
    return this.context.host.track(() => this.store.snapshot());
  }

  /** What a mirror has noted of the table's source. */
  recordIn({ properties }: Snapshot): Record<string, unknown> | undefined {
    const text = properties.get(SOURCE_PROPERTY);
    const record = text === undefined ? undefined : jsonObjectOf(text);
    if (record && typeof record.job !== "string")
      throw damagedFile(this.place.shown, `its property ${SOURCE_PROPERTY} is not as a mirror writes it`);
    return record;
  }

  definition(columns: Columns, settings: TableSettings, record: object, old?: Snapshot): TableDefinition {
    const { format } = this.place;
    const own = retentionProperties(format, this.context.job.retainMs);
    // Or else no TIMESTAMP could be added later. Every reader of deletion vectors has it.
    if (format === "delta") own.push(["delta.feature.timestampNtz", "supported"]);
    return definitionOf(columns, settings, own, record, old);
  }

  /** The table and its first rows appear in one commit. */
  async create(definition: TableDefinition, load?: BulkWrite): Promise<void> {
    let inserted = 0;
    const isCreated = await this.#naming(() =>
      this.context.host.track(() =>
        this.place.locator.create(
          definition,
          load && (async (store) => ({ inserted } = await this.#run(store, load))),
        ),
      ),
    );
    if (!isCreated && load) throw overtaken(this.place.shown);
    this.tally.add({ inserted });
    await this.open();
  }

  async alter(steps: readonly AlterStep[]): Promise<void> {
    const statement = alterStatement(withFeatures(await this.snapshot(), steps));
    await this.#naming(() =>
      this.context.host.track(() => this.#run(this.store, { statement, offsets: undefined })),
    );
  }

  async applyBulk(write: BulkWrite): Promise<void> {
    await this.#inStream({}, (stream) =>
      stream.applyBulk(() => this.context.host.track(() => this.#run(this.store, write))),
    );
  }

  /** `settings` count as the first batch since `open` gives them. */
  async applyEvents(events: readonly StreamEvent[], settings: StreamSettings): Promise<void> {
    await this.#inStream(settings, (stream) => stream.applyEvents(events, "flowing"));
  }

  async #inStream(given: StreamSettings, apply: (stream: Stream) => Promise<void>): Promise<void> {
    const { host, signal } = this.context;
    if (!this.#stream) {
      const snapshot = await this.snapshot();
      let before: StreamResult | undefined;
      const settings: StreamSettings = {
        ...given,
        signal,
        isMirror: true,
        // A table that was there before the mirror keeps its history, unless it says otherwise itself.
        vacuums: this.recordIn(snapshot)?.isAdopted !== true,
        // So that the stream does not speak of spacing commits, which the source does.
        batchTime: "0",
        onBatch: (totals) => {
          this.tally.add(totals, before);
          before = totals;
        },
        onWarning: ({ code, message }) => {
          this.context.warn({ code, message: `${this.source}: ${message}` });
        },
      };
      this.#stream = new Stream(storeTarget(host, this.store, settings), settings, snapshot);
    }
    await this.#naming(() => apply(present(this.#stream)));
  }

  async #run(store: TableStore, { statement, offsets, namedInputs }: BulkWrite): Promise<WriteResult> {
    const { host, signal } = this.context;
    const workspace = await openWorkspace(host.services, { namedInputs, signal }, []);
    const result = await new Write(
      host.services,
      { workspace, store, statement },
      { offsets, allowEmpty: true, mapsColumns: true },
    ).run();
    if (result.skipped) throw overtaken(this.place.shown);
    return result;
  }

  /** A job has many tables, so an error must say which. */
  async #naming<T>(work: () => Promise<T>): Promise<T> {
    try {
      return await work();
    } catch (error) {
      if (error instanceof LakemergeError) error.message = `${this.source}: ${error.message}`;
      throw error;
    }
  }
}
