// From an event to the rows that it writes.
import { propertiesOf, propertyNames } from "../duckdb/js-values.js";
import { InvalidInputError } from "../errors.js";
import { findNamed, foldName } from "../table/schema.js";
import type { Snapshot } from "../table/snapshot.js";
import { DebeziumDecoder } from "./debezium/debezium.js";
import { FLAT_DELETED, isFlatDelete } from "./debezium/debezium-change.js";
import { SourceTables } from "./debezium/source-tables.js";
import { Placeholder } from "./debezium/unavailable.js";
import type { DecoderSettings, StreamRow } from "./event-rows.js";
import { badEvent } from "./events.js";
import type { RecordContent } from "./source-record.js";

function keyOf({ key = [], appends }: DecoderSettings, table: Snapshot): readonly string[] {
  return key.length > 0 || appends ? key : table.key;
}

/** Alone in a batch, such a row would pass for a source without that column, which stops a stream. */
function requireKey(row: object, key: readonly string[], { schema }: Snapshot): void {
  const lacks = (column: string): boolean =>
    !Object.hasOwn(row, column) && !propertyNames(row).some((name) => foldName(name) === foldName(column));
  const lacking = key.find((column) => lacks(column) && findNamed(schema, column));
  if (lacking !== undefined)
    throw new InvalidInputError(
      "NULL_KEY",
      `It has no field for "${lacking}", so there is a NULL in the key`,
    );
}

export class EventDecoder {
  readonly #placeholder: Placeholder;
  readonly #sourceTables = new SourceTables();
  #takesJson: boolean | undefined;
  #debezium: DebeziumDecoder | undefined;

  constructor(private readonly settings: DecoderSettings) {
    this.#placeholder = new Placeholder(settings.unavailableValue);
  }

  /** Throws for a bad event, as `check` does. */
  rowsOf(
    { event, isJson, columns }: RecordContent,
    table: Snapshot,
    check: (row: object) => void,
  ): StreamRow[] {
    if (this.settings.eventFormat === "debezium") {
      if (this.#debezium?.table !== table)
        this.#debezium = new DebeziumDecoder(
          table,
          { ...this.settings, key: keyOf(this.settings, table) },
          this.#placeholder,
          this.#sourceTables,
        );
      return this.#debezium.rowsOf(event, check);
    }
    if (!this.settings.isMirror && (this.#takesJson ??= isJson) !== isJson)
      throw badEvent("A stream takes objects or JSON text, but not both");
    check(event);
    if (isFlatDelete(event) && !this.#usesDeletedFlag(table))
      throw badEvent(
        `It is a delete that Debezium has flattened. Give eventFormat (--event-format) as debezium, or "${FLAT_DELETED}" in exclude to store it as a row`,
      );
    requireKey(event, keyOf(this.settings, table), table);
    const newColumns = columns?.filter(({ name }) => !findNamed(table.schema, name));
    return [{ ...this.#plainRow(event, isJson), newColumns }];
  }

  #usesDeletedFlag({ schema }: Snapshot): boolean {
    const { deleteWhen, evolveSchema, exclude = [] } = this.settings;
    return (
      Boolean(deleteWhen ?? findNamed(schema, FLAT_DELETED) ?? evolveSchema) || exclude.includes(FLAT_DELETED)
    );
  }

  /** A row may be an event that Debezium has flattened, with its placeholders, and with filler in a delete. */
  #plainRow(event: object, isJson: boolean): StreamRow {
    const { guard, deleteWhen } = this.settings;
    const fields = propertiesOf(event);
    const isUnguarded = guard?.startsWith("__") === false && deleteWhen !== undefined && isFlatDelete(event);
    const unavailable = fields.flatMap(([name, value]) => (this.#placeholder.matches(value) ? name : []));
    if (!isUnguarded && unavailable.length === 0) return { row: event, isJson };
    const left = new Set(unavailable);
    const row = Object.fromEntries<unknown>(
      fields
        .filter(([name]) => !left.has(name))
        .map(([name, value]) => [name, isUnguarded && foldName(name) === foldName(guard) ? null : value]),
    );
    return { row, isJson, unavailable, isUnguarded };
  }
}
