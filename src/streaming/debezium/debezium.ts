// Turns Debezium's change events into rows.
import { invalidOption } from "../../errors.js";
import { type Field, fillsItself, findNamed, foldName, newField } from "../../table/schema.js";
import type { Snapshot } from "../../table/snapshot.js";
import { isJsonObject, primitiveText, printJson } from "../../util/json.js";
import type { DecoderSettings, StreamRow } from "../event-rows.js";
import { badEvent, valueAt } from "../events.js";
import { connectType, type EpochUnit, type TableTypes } from "./connect-schema.js";
import { connectValue, plainValue } from "./connect-values.js";
import { type ChangeEvent, changeOf, FLAT_DELETED, type RowImage } from "./debezium-change.js";
import type { SourceTables } from "./source-tables.js";
import { lacksPlaceholder, type Placeholder } from "./unavailable.js";

/** The field of a row that says whether it deletes its key. */
export const DELETES = "_lakemerge_deletes";

/** What Debezium puts in a NOT NULL column without a default if the log has no value for it. */
const FILLER = /^(|0(\.0*)?|false|AA==|1970-01-01(T00:00:00(\.0*)?)?Z|00:00:00(\.0*)?Z)$/;

const RECORD_FIELDS = ["key", "topic", "partition", "offset", "ts", "timestamp"];

type FieldValue = [name: string, value: unknown];

function fieldNamed({ values }: RowImage, name: string): string | undefined {
  return Object.hasOwn(values, name)
    ? name
    : Object.keys(values).find((own) => foldName(own) === foldName(name));
}

/** Decodes events for one state of the table. */
export class DebeziumDecoder {
  readonly #columns: ReadonlyMap<string, Field>;
  readonly #excluded: ReadonlySet<string>;
  readonly #epochUnits: ReadonlyMap<string, EpochUnit>;
  readonly #key: readonly string[];
  readonly #types: TableTypes;

  constructor(
    readonly table: Snapshot,
    private readonly settings: DecoderSettings,
    private readonly placeholder: Placeholder,
    private readonly sourceTables: SourceTables,
  ) {
    const { key = [], exclude = [], epochUnits = {}, truncateNanos } = settings;
    const formatVersion = "formatVersion" in table.edition ? table.edition.formatVersion : 0;
    this.#columns = new Map(table.schema.map((column) => [foldName(column.name), column]));
    this.#excluded = new Set(exclude.map(foldName));
    this.#epochUnits = new Map(Object.entries(epochUnits).map(([name, unit]) => [foldName(name), unit]));
    this.#key = key;
    this.#types = {
      hasTime: table.format === "iceberg" && !settings.isMirror,
      hasNanos: formatVersion >= 3 && !truncateNanos,
    };
    const unknown = Object.keys(epochUnits).find((name) => !findNamed(table.schema, name));
    if (unknown !== undefined)
      throw invalidOption(`epochUnits names "${unknown}", which is no column of the table`);
  }

  /** None for a tombstone or a message, and two for a change of key. `check` throws for a row with a misspelled field. */
  rowsOf(event: object, check: (row: object) => void): StreamRow[] {
    const change = changeOf(event);
    // A row whose column `value` is NULL looks like the record of a tombstone.
    if (
      !change &&
      this.#key.some((column) => !RECORD_FIELDS.includes(column) && Object.hasOwn(event, column)) &&
      !("op" in event)
    )
      throw badEvent(`It has the table's key, but is no envelope. A flattened event needs "${FLAT_DELETED}"`);
    if (!change || (this.settings.appends && (change.mayBeUpdate || !change.after))) return [];
    this.sourceTables.check(change);
    const { before, after, envelope } = change;
    const extras = Object.entries(this.settings.envelopeColumns ?? {}).map(([name, path]): FieldValue => {
      const value = valueAt(envelope, path);
      if (value === undefined) throw badEvent(`Its envelope has no "${path}"`);
      return [name, plainValue(value)];
    });
    return [
      ...(before && (!after || this.#changesKey(before, after))
        ? [this.#deletion(change, before, extras)]
        : []),
      ...(after ? [this.#write(change, after, extras, check)] : []),
    ];
  }

  #value(
    { values, schemas }: RowImage,
    field: string,
    type = this.#columns.get(foldName(field))?.type,
  ): unknown {
    const epochUnit = this.#epochUnits.get(foldName(field));
    const truncateNanos = Boolean(this.settings.truncateNanos);
    return connectValue(values[field], schemas.get(field), { field, type, epochUnit, truncateNanos });
  }

  /** Undefined if the image does not tell. */
  #given(image: RowImage, column: string): unknown {
    const value = image.values[fieldNamed(image, column) ?? column] ?? undefined;
    return this.placeholder.matches(value) ? undefined : value;
  }

  #changesKey(before: RowImage, after: RowImage): boolean {
    return this.#key.some((column) => {
      const [old, now] = [this.#given(before, column), this.#given(after, column)];
      return old !== undefined && now !== undefined && printJson(old) !== printJson(now);
    });
  }

  /**
   * Unless its replica identity is FULL, PostgreSQL logs only a deleted row's key. Debezium fills the other columns
   * with NULL, a zero or their default, and only a schema tells a default from a real value.
   */
  #hasGuard({ connector, isFlat }: ChangeEvent, before: RowImage, guard: string): boolean {
    const value = this.#given(before, guard);
    if (value === undefined) return false;
    const isMetadata = isFlat && guard.startsWith("__");
    if (isMetadata || (connector !== undefined && connector !== "postgresql")) return true;
    const schema = before.schemas.get(fieldNamed(before, guard));
    if (!schema && (isFlat || connector !== undefined)) return false;
    const text =
      typeof value === "bigint" ? String(value) : primitiveText(isJsonObject(value) ? value.value : value);
    return !(text !== undefined && FILLER.test(text)) && printJson(value) !== printJson(schema?.default);
  }

  /** Only the key and the guard are read, since the rest of a deleted row may be filler that fits no column. */
  #deletion(change: ChangeEvent, before: RowImage, extras: readonly FieldValue[]): StreamRow {
    const { guard } = this.settings;
    const isOwnGuard = guard !== undefined && !extras.some(([name]) => foldName(name) === foldName(guard));
    const isUnguarded = isOwnGuard && !this.#hasGuard(change, before, guard);
    const entries = [...this.#key, ...(isOwnGuard && !isUnguarded ? [guard] : [])].flatMap(
      (column): FieldValue[] => {
        const field = fieldNamed(before, column);
        return field === undefined || this.#given(before, field) === undefined
          ? []
          : [[field, this.#value(before, field)]];
      },
    );
    return { row: this.#row([...entries, ...extras], [], true), isJson: false, isUnguarded };
  }

  #write(
    change: ChangeEvent,
    after: RowImage,
    extras: readonly FieldValue[],
    check: (row: object) => void,
  ): StreamRow {
    const { evolveSchema, toastedNulls } = this.settings;
    const { before, connector, isFlat, mayBeUpdate } = change;
    // An update comes with its old row under REPLICA IDENTITY FULL, from which Debezium takes what the new one lacks.
    const mayLackValues =
      mayBeUpdate &&
      !before &&
      toastedNulls !== "store" &&
      (connector ?? (isFlat && "postgresql")) === "postgresql";
    const entries: FieldValue[] = [];
    const added: Field[] = [];
    const unavailable: string[] = [];
    const doubtedNulls: string[] = [];
    for (const [field, value] of Object.entries(after.values)) {
      const [column, schema] = [this.#columns.get(foldName(field)), after.schemas.get(field)];
      if (this.#excluded.has(foldName(field)) || (field === FLAT_DELETED && !column)) continue;
      const newColumn =
        !column && evolveSchema && schema ? newField(field, connectType(schema, this.#types)) : undefined;
      if (newColumn) added.push(newColumn);
      const { type, name = field } = column ?? newColumn ?? {};
      // It is only listed as ignored, so nothing in it can make the event bad.
      if (!column && !evolveSchema) entries.push([field, null]);
      else if (this.placeholder.matches(value)) unavailable.push(field);
      else if (value === null && mayLackValues && type && lacksPlaceholder(schema, type))
        doubtedNulls.push(name);
      else entries.push([field, this.#value(after, field, type)]);
    }
    const kept = [...unavailable, ...doubtedNulls];
    check(Object.fromEntries([...entries, ...extras, ...kept.map((name): FieldValue => [name, null])]));
    const row = this.#row([...entries, ...extras], kept, false);
    return { row, isJson: false, unavailable, doubtedNulls, newColumns: added };
  }

  /** With NULL for the columns that the event lacks, so that it means the same in a batch that is partial as in one that is not. */
  #row(entries: readonly FieldValue[], kept: readonly string[], deletes: boolean): object {
    const given = new Set(
      [...entries.map(([name]) => name), ...kept, this.settings.softDelete ?? ""].map(foldName),
    );
    const absent = [...this.#columns].filter(([name, column]) => !given.has(name) && !fillsItself(column));
    // A batch's rows must spell a name alike.
    const spelled = entries.map(([name, value]): FieldValue => [
      this.#columns.get(foldName(name))?.name ?? name,
      value,
    ]);
    return Object.fromEntries([
      ...spelled,
      ...absent.map(([, { name }]): FieldValue => [name, null]),
      [DELETES, deletes],
    ]);
  }
}
