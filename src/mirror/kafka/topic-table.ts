// One topic's table: creates it from the first records, widens it, and commits records to it.
import { join } from "node:path";
import { crc32 } from "node:zlib";
import { InvalidInputError, invalidOption, present } from "../../errors.js";
import { quoteName } from "../../duckdb/quote.js";
import { parseColumns } from "../../sql/ddl.js";
import type { AlterStep } from "../../sql/tree.js";
import { changeOf } from "../../streaming/debezium/debezium-change.js";
import { DELETES } from "../../streaming/debezium/debezium.js";
import { isEventFault } from "../../streaming/entries.js";
import { type RecordContent, SourceRecord } from "../../streaming/source-record.js";
import type { StreamSettings } from "../../streaming/target.js";
import { type Field, findNamed, foldName, isPrimitive, type Schema } from "../../table/schema.js";
import type { Snapshot } from "../../table/snapshot.js";
import { isNearMiss } from "../../util/suggestion.js";
import type { MirrorContext } from "../change-source.js";
import { canWiden, DELETED_FLAG, recordStep } from "../definitions.js";
import type { TableSettings } from "../job.js";
import type { MirroredTable } from "../mirrored-table.js";
import type { MirrorMode } from "../types.js";
import type { KafkaRecord } from "./committed.js";
import { inferredColumns, type Sample, sampleOf } from "./first-columns.js";
import type { RecordDecoder } from "./record-decoder.js";

/** A record without a key and a value moves the offset past transactions' markers. */
export interface PartitionRecord extends KafkaRecord {
  readonly partition: number;
  readonly isMarker?: true;
}

/** What a table records of its topic. It is stored as JSON. */
export interface TopicRecord {
  readonly job: string;
  readonly topic: string;
  readonly topicId: string;
  /** By partition: where the reading began, which counts until there is an offset. A later partition's began at 0. */
  readonly starts: readonly string[];
  readonly mode?: MirrorMode;
  readonly key?: readonly string[];
  /** Whether that was taken from the records' own keys, which must then stay so. */
  readonly hasRecordsKey?: true;
  /** Whether the table was there before the mirror. */
  readonly isAdopted?: true;
}

/** A topic that starts with this many bad records is not what the job takes it for. */
const MAX_BAD_FIRST_RECORDS = 1000;

function isSameKey(left: readonly string[], right: readonly string[]): boolean {
  return (
    left.length === right.length &&
    left.every((name) => right.some((own) => foldName(own) === foldName(name)))
  );
}

export class TopicTable {
  snapshot: Snapshot | undefined;
  #settings: StreamSettings | undefined;

  constructor(
    private readonly context: MirrorContext,
    readonly lake: MirroredTable,
    private readonly decoder: RecordDecoder,
  ) {}

  get #given(): TableSettings {
    return this.context.job.settingsOf(this.lake.source);
  }

  async open(): Promise<TopicRecord | undefined> {
    this.snapshot = await this.lake.open();
    return this.snapshot && (this.lake.recordIn(this.snapshot) as TopicRecord | undefined);
  }

  /** Fails if that is certain before any record is read. */
  check(): void {
    if (!this.snapshot && !this.decoder.isDebezium)
      this.#keyOf(
        [],
        undefined,
        this.#given.schema === undefined ? [] : parseColumns(this.#given.schema).key,
      );
  }

  /** False if the records must wait, since none says what the table's columns are. */
  async apply(records: readonly PartitionRecord[], record: TopicRecord): Promise<boolean> {
    const { lake, decoder } = this;
    await decoder.loadSchemas(records);
    if (!this.snapshot && !(await this.#create(records, record))) return false;
    const settings = (this.#settings ??= await this.#adopt(records, record));
    const snapshot = await lake.snapshot();
    if (snapshot.offsets(record.job).size > 0 && (await snapshot.hasStaleOffsets(record.job)))
      throw new InvalidInputError(
        "CHANGES_LOST",
        `${lake.place.shown} was restored by another engine, which left its offsets past its rows. To apply ${lake.source} again from its start, give the job another name (--name)`,
      );
    await this.#widen(snapshot, records);
    const { key, columns, exclude = [] } = this.#given;
    // A dead letter would otherwise hold the columns that are left out.
    const hidesRecords = columns !== undefined || exclude.length > 0;
    const checksKeys = !key && (lake.recordIn(snapshot) as TopicRecord | undefined)?.hasRecordsKey;
    const events = records.map((own) => {
      const { partition, offset, value, isMarker } = own;
      const origin = { partition: String(partition), offset, digest: crc32(value ?? ""), topic: undefined };
      return new SourceRecord(
        origin,
        hidesRecords ? new Uint8Array() : (value ?? own.key ?? new Uint8Array()),
        () => {
          if (isMarker) return undefined;
          const content = decoder.contentOf(own, settings.key ?? []);
          if (content && checksKeys) this.#checkKey(own, content, settings.key ?? []);
          return content;
        },
      );
    });
    await lake.applyEvents(events, settings);
    lake.tally.addRows(records.filter(({ isMarker }) => !isMarker).length);
    return true;
  }

  /** Under the old key, rows that the source now tells apart would become one. */
  #checkKey(record: PartitionRecord, { event }: RecordContent, key: readonly string[]): void {
    const names = this.decoder.keyNames(record) ?? [];
    // An event that is about no row has no key.
    if (isSameKey(names, key) || (names.length === 0 && !changeOf(event))) return;
    throw new InvalidInputError(
      "SOURCE_CHANGED",
      `From offset ${record.offset} of partition ${record.partition}, the records' key is (${names.join(", ")}), and that of ${this.lake.place.shown} is (${key.join(", ")}). ` +
        `If the table's is still unique, give it as --key. Or else give the topic a new table ("into" in perTable) and the new key`,
    );
  }

  /** Bad records give none. */
  #samplesOf(
    records: readonly PartitionRecord[],
    faults: InvalidInputError[] = [],
  ): (Sample & { record: PartitionRecord })[] {
    return records.flatMap((record) => {
      try {
        const content = this.decoder.contentOf(record, []);
        const sample = content && sampleOf(content, this.decoder.isDebezium);
        return sample ? { ...sample, record } : [];
      } catch (error) {
        if (!isEventFault(error)) throw error;
        faults.push(
          new InvalidInputError(
            error.code,
            `${this.lake.source}: The record at offset ${record.offset} of partition ${record.partition} is bad. ${error.message}`,
          ),
        );
        return [];
      }
    });
  }

  /** Empty if the table appends. Any record's key might be only for routing, so just Debezium's is taken for a row's. */
  #keyOf(
    records: readonly PartitionRecord[],
    mode: MirrorMode | undefined,
    own: readonly string[] = [],
  ): readonly string[] {
    if ((mode ?? this.#given.mode) === "append") return [];
    const keyed = this.decoder.isDebezium ? records.find(({ key }) => key) : undefined;
    const key = this.#given.key ?? (own.length > 0 ? own : keyed && this.decoder.keyNames(keyed));
    if (key ?? this.context.job.options.keyless === "append") return key ?? [];
    throw new InvalidInputError(
      "SOURCE_UNFIT",
      `${this.lake.source} has no key that is known. Give its columns (--key), or have its records appended (--keyless append)`,
    );
  }

  #isStored({ name }: Field): boolean {
    const { columns, exclude = [] } = this.#given;
    return (
      (columns?.map(foldName).includes(foldName(name)) ?? true) &&
      !exclude.map(foldName).includes(foldName(name))
    );
  }

  async #create(records: readonly PartitionRecord[], record: TopicRecord): Promise<boolean> {
    const [{ context, lake }, given, faults] = [this, this.#given, [] as InvalidInputError[]];
    const samples = this.#samplesOf(records, faults);
    if (samples.length === 0) {
      if (
        faults[0] &&
        (context.job.options.deadLetter === undefined || faults.length > MAX_BAD_FIRST_RECORDS)
      )
        throw faults[0];
      return false;
    }
    const rows = samples.flatMap(({ row }) => row ?? []);
    const guessed =
      rows.length > 0 ? await context.host.track(() => inferredColumns(context.host.services, rows)) : [];
    const defined = given.schema === undefined ? undefined : parseColumns(given.schema);
    if (rows.length > 0 && this.decoder.isDebezium && !defined)
      context.warn({
        code: "TYPES_GUESSED",
        message: `${lake.source} has no schemas, so its dates and decimals are stored as Debezium encodes them. Set schemas.enable=true, or give their types as "schema" in perTable`,
      });
    const found = [
      ...guessed,
      ...samples.flatMap((sample) => sample.columns ?? []),
      ...(defined?.schema ?? []),
    ];
    const absent = given.exclude?.filter((name) => !findNamed(found, name)) ?? [];
    for (const name of absent) {
      const meant = found.find((field) => this.#isStored(field) && isNearMiss(name, field.name));
      if (meant)
        throw invalidOption(`${lake.source} has no field "${name}" to leave out, but has "${meant.name}"`);
    }
    const columns = [...new Map(found.map((field) => [foldName(field.name), field])).values()].filter(
      (field) => this.#isStored(field),
    );
    const key = this.#keyOf(
      samples.map((sample) => sample.record),
      undefined,
      defined?.key,
    );
    const lacking = key.find((name) => !findNamed(columns, name));
    if (lacking !== undefined)
      throw invalidOption(
        `${lake.source} has no column "${lacking}" for its key. It has ${columns.map(({ name }) => name).join(", ")}`,
      );
    const mode = key.length > 0 ? given.mode : "append";
    const hasRecordsKey = (key.length > 0 && !given.key && !defined?.key.length) || undefined;
    const own = { ...record, mode, key, hasRecordsKey };
    await lake.create(lake.definition({ columns, key }, { ...given, mode }, own));
    this.snapshot = await lake.snapshot();
    return true;
  }

  async #adopt(records: readonly PartitionRecord[], record: TopicRecord): Promise<StreamSettings> {
    const [{ context, lake }, given, snapshot] = [this, this.#given, present(this.snapshot)];
    const old = lake.recordIn(snapshot) as TopicRecord | undefined;
    if (
      old?.mode !== undefined &&
      old.mode !== given.mode &&
      !(old.mode === "append" && context.job.options.keyless === "append")
    )
      throw invalidOption(`${lake.place.shown} was made in the mode ${old.mode}, and not ${given.mode}`);
    const key = this.#keyOf(records, old?.mode, old?.key?.length ? old.key : snapshot.key);
    if (old?.key && !isSameKey(old.key, key))
      throw invalidOption(
        `${lake.place.shown} was made with the key (${old.key.join(", ")}), and not (${key.join(", ")})`,
      );
    const mode = key.length > 0 ? given.mode : "append";
    const own = {
      ...record,
      mode,
      key,
      hasRecordsKey: old?.hasRecordsKey,
      isAdopted: old ? old.isAdopted : true,
    };
    if (JSON.stringify(own) !== JSON.stringify(old)) await lake.alter([recordStep(own)]);
    const [{ isDebezium }, { deadLetter, toastedNulls }] = [this.decoder, context.job.options];
    const flags = mode === "soft-delete" ? [DELETED_FLAG] : [];
    return {
      appId: record.job,
      eventFormat: isDebezium ? "debezium" : "rows",
      toastedNulls: isDebezium ? toastedNulls : undefined,
      key,
      appends: mode === "append",
      evolveSchema: true,
      softDelete: flags[0],
      only: given.columns && [...given.columns, ...flags],
      exclude: [...(given.exclude ?? []), ...(isDebezium ? [] : [DELETES])],
      deleteWhen: isDebezium || mode === "append" ? undefined : `s.${quoteName(DELETES)}`,
      deadLetter: deadLetter === undefined ? undefined : join(deadLetter, `${lake.source}.jsonl`),
    };
  }

  /** By the schema of each partition's newest record. */
  async #widen(snapshot: Snapshot, records: readonly PartitionRecord[]): Promise<void> {
    const newest = new Map(
      records.flatMap((record) => (record.value ? [[record.partition, record] as const] : [])),
    );
    const columns: Schema = this.#samplesOf([...newest.values()]).flatMap((sample) => sample.columns ?? []);
    const steps = snapshot.schema.flatMap(({ name, type: from }): AlterStep[] => {
      const isWider = ({ name: own, type: to }: Field): boolean =>
        foldName(own) === foldName(name) &&
        isPrimitive(from) &&
        isPrimitive(to) &&
        JSON.stringify(from) !== JSON.stringify(to) &&
        canWiden(snapshot, from, to);
      const field = columns.find(isWider);
      return field ? [{ kind: "retype", path: [name], field }] : [];
    });
    if (steps.length > 0) await this.lake.alter(steps);
  }
}
