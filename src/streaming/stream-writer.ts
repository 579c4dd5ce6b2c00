// Writes a stream's decoded events as one upsert.
import { writeFile } from "node:fs/promises";
import { propertiesOf, propertyNames } from "../duckdb/js-values.js";
import { quoteName } from "../duckdb/quote.js";
import { InvalidInputError, invalidOption } from "../errors.js";
import { optionName } from "../sources/read-options.js";
import { Parameters } from "../sql/parameters.js";
import { alterStatement, insertStatement } from "../sql/shapes.js";
import type { Input, Statement } from "../sql/tree.js";
import { toUpsertRule } from "../sql/upsert-rule.js";
import { onDisk } from "../storage/local.js";
import { fillsItself, findNamed, foldName, isNumeric, type Schema } from "../table/schema.js";
import type { TableStore } from "../table/snapshot.js";
import { primitiveText, printJson } from "../util/json.js";
import type { WriteServices, WriteSettings } from "../write/request.js";
import type { WriteResult } from "../write/result.js";
import { Write } from "../write/write.js";
import { DELETES } from "./debezium/debezium.js";
import type { StreamRow } from "./event-rows.js";
import { badEvent } from "./events.js";
import { mentions, offsetFields } from "./stream-fields.js";
import { marksOf } from "./stream-marks.js";
import type { StreamSettings } from "./target.js";

function fieldsOf(row: object): Set<string> {
  return new Set(propertiesOf(row).flatMap(([name, value]) => (value === undefined ? [] : foldName(name))));
}

/** A row that spells one name in two ways stays as it is, to be refused. */
function respelled(row: object, spellings: ReadonlyMap<string, string>): object {
  const fields = propertiesOf(row).map(
    ([name, value]) => [spellings.get(foldName(name)) ?? name, value] as const,
  );
  return new Map(fields).size < fields.length ? row : Object.fromEntries(fields);
}

/** The reader of files sees no difference between a number and a string, so JSON's own numbers take the strings' mark. */
function withDecimalCommas(row: object, schema: Schema): object {
  return Object.fromEntries<unknown>(
    propertiesOf(row).map(([name, value]) => {
      const column = findNamed(schema, name);
      const number =
        typeof value !== "string" && column && isNumeric(column.type) ? primitiveText(value) : undefined;
      return [name, number?.replace(".", ",") ?? value];
    }),
  );
}

export class StreamWriter {
  /** By folded name: the fields of earlier events that `deleteWhen` names, which a batch may lack. */
  readonly #seenFields = new Map<string, string>();

  constructor(
    private readonly services: WriteServices,
    private readonly store: TableStore,
    private readonly options: StreamSettings,
  ) {
    for (const name of options.exclude ?? [])
      if (mentions(options, name)) this.#seenFields.set(foldName(name), name);
  }

  /** A condition that binds without events, but not with these, fails on their types. So they are to blame. */
  async write(
    rows: readonly StreamRow[],
    schema: Schema,
    offsets: WriteSettings["offsets"],
    dryRun = false,
  ): Promise<WriteResult> {
    try {
      return await this.#write(rows, schema, offsets, dryRun);
    } catch (error) {
      const isUnbound =
        error instanceof InvalidInputError && ["INVALID_STATEMENT", "UNKNOWN_COLUMN"].includes(error.code);
      if (!isUnbound || rows.length === 0 || this.options.deleteWhen === undefined) throw error;
      if (error.code === "UNKNOWN_COLUMN") {
        error.message +=
          "\nIf only some events have that field, give it in exclude (--exclude), and it is NULL in the others";
        throw error;
      }
      await this.#write([], schema, undefined, true).catch(() => {
        throw error;
      });
      throw badEvent(`Its fields do not suit deleteWhen: ${error.message}`);
    }
  }

  async #write(
    rows: readonly StreamRow[],
    schema: Schema,
    offsets: WriteSettings["offsets"],
    dryRun: boolean,
  ): Promise<WriteResult> {
    const { options } = this;
    const { key, guard, softDelete, evolveSchema, mode, device, params } = options;
    const exclude = this.#excluded(rows.flatMap(({ row }) => (options.only ? propertyNames(row) : [])));
    const isDebezium = options.eventFormat === "debezium";
    const mustKeep = [...new Set(rows.flatMap(({ unavailable }) => unavailable ?? []))];
    const { marks, fields: markFields, ...marked } = marksOf(rows, options);
    const keepsSome =
      mustKeep.length + markFields.length > 0 ||
      exclude.some((name) => findNamed(schema, name)) ||
      this.#lacksDefaulted(rows, schema);
    const partial = Boolean(options.partial) || keepsSome;
    if (evolveSchema) await this.#addColumns(rows);
    const own = offsetFields(options);
    const rule = {
      key,
      guard,
      softDelete,
      partial,
      exclude: [
        ...exclude,
        DELETES,
        ...markFields,
        ...(isDebezium ? [] : own.filter((name) => !findNamed(schema, name))),
      ],
      deleteWhen: isDebezium ? `s.${quoteName(DELETES)}` : options.deleteWhen,
    };
    const given = isDebezium
      ? rows.map(({ row }) => row)
      : this.#padded(rows, schema, keepsSome && !options.partial);
    if (options.appends) return this.#append(rows, given, rule.exclude, { evolveSchema, offsets, dryRun });
    const objects =
      marks.length === 0
        ? given
        : given.map((row, index) => ({ ...Object.fromEntries(propertiesOf(row)), ...marks[index] }));
    const result = await this.#withInput(
      options.decimalSeparator === "," ? objects.map((row) => withDecimalCommas(row, schema)) : objects,
      rows.some(({ isJson }) => isJson),
      (input) => {
        const parameters = new Parameters(params, isDebezium ? "duckdb" : options.dialect);
        const upsert = {
          ...toUpsertRule(rule, parameters),
          lastWins: true,
          isStreamed: true,
          mustKeep,
          ...marked,
        };
        parameters.assertAllUsed();
        parameters.assertDialectIsClear();
        return this.#run(
          { operation: "MERGE", targetAlias: "t", source: { input, alias: "s" }, clauses: [], upsert },
          { evolveSchema, mode, device, offsets, dryRun },
        );
      },
    );
    const excluded = rule.exclude.map((name) => ({ name }));
    return { ...result, ignoredColumns: result.ignoredColumns.filter((name) => !findNamed(excluded, name)) };
  }

  #excluded(fields: readonly string[]): string[] {
    const { exclude = [], only } = this.options;
    const kept = new Set(only?.map(foldName));
    return [...exclude, ...new Set(only && fields.filter((name) => !kept.has(foldName(name))))];
  }

  #append(
    rows: readonly StreamRow[],
    objects: readonly object[],
    exclude: readonly string[],
    settings: WriteSettings,
  ): Promise<WriteResult> {
    const excluded = new Set(exclude.map(foldName));
    return this.#withInput(
      objects.map((row) =>
        Object.fromEntries(propertiesOf(row).filter(([name]) => !excluded.has(foldName(name)))),
      ),
      rows.some(({ isJson }) => isJson),
      (input) => this.#run(insertStatement(input, { kind: "star" }), settings),
    );
  }

  async #run(statement: Statement, settings: WriteSettings): Promise<WriteResult> {
    const own = { ...settings, mapsColumns: this.options.isMirror };
    return (await Write.open(this.services, { target: this.store, statement }, own)).run();
  }

  /** A column with a default keeps its value in an event that lacks it. Only a partial write tells those events apart. */
  #lacksDefaulted(rows: readonly StreamRow[], schema: Schema): boolean {
    const written = rows.filter(({ row }) => !Reflect.get(row, DELETES));
    return schema
      .filter((column) => (column.writeDefault ?? column.defaultExpression) !== undefined)
      .some(({ name }) => written.some(({ row }) => !fieldsOf(row).has(foldName(name))));
  }

  /** A field that an event lacks is NULL, also when the whole batch lacks it, so that the batching changes nothing. */
  #padded(rows: readonly StreamRow[], schema: Schema, padsEach: boolean): object[] {
    const objects = rows.map(({ row }) => row);
    const present = new Set(objects.flatMap((row) => propertiesOf(row).map(([name]) => name)));
    for (const name of present)
      if (!findNamed(schema, name) && mentions(this.options, name))
        this.#seenFields.set(foldName(name), name);
    const columns = schema.filter(
      (column) => !fillsItself(column) && column.name !== this.options.softDelete,
    );
    const others = [...this.#seenFields.values()].filter((name) => !findNamed(schema, name));
    const { partial, guard = "" } = this.options;
    const needed = columns.filter(({ name }) => !partial || foldName(name) === foldName(guard));
    const names = [...needed.map(({ name }) => name), ...others];
    // A batch's rows must spell a name alike.
    const spellings = new Map(Array.from(present, (name) => [foldName(name), name]));
    return rows.map(({ row: given, unavailable = [] }, index) => {
      const row = spellings.size < present.size ? respelled(given, spellings) : given;
      if (index > 0 && !padsEach) return row;
      const own = padsEach ? new Set([...fieldsOf(row), ...unavailable.map(foldName)]) : spellings;
      const lacking = names.filter((name) => !own.has(foldName(name)));
      return Object.fromEntries<unknown>([
        ...propertiesOf(row),
        ...lacking.map((name) => [spellings.get(foldName(name)) ?? name, null] as const),
      ]);
    });
  }

  /** Typed as the events' schema says, and not by a guess from their values. */
  async #addColumns(rows: readonly StreamRow[]): Promise<void> {
    const fields = new Map(
      rows.flatMap(({ newColumns }) => newColumns ?? []).map((field) => [foldName(field.name), field]),
    );
    const excluded = this.#excluded([...fields.keys()]).map((name) => ({ name }));
    const steps = [...fields.values()]
      .filter(({ name }) => !findNamed(excluded, name))
      .map((field) => ({ kind: "add" as const, path: [field.name], field, isOptional: true }));
    if (steps.length > 0) await this.#run(alterStatement(steps), {});
  }

  /** JSON goes through the reader of JSON files, so that it is typed in a stream as in a file. */
  async #withInput<T>(
    rows: readonly object[],
    isJson: boolean,
    use: (input: Input) => Promise<T>,
  ): Promise<T> {
    const { dateFormat, decimalSeparator } = this.options;
    if (!isJson && rows.length > 0 && (dateFormat ?? decimalSeparator) !== undefined)
      throw invalidOption(
        `${optionName(dateFormat === undefined ? "decimalSeparator" : "dateFormat")} applies to rows of JSON text, and not to objects or Debezium's events`,
      );
    if (!isJson) return use({ kind: "rows", rows });
    return this.services.engine.withSession(async (session) => {
      const path = session.tempFile(".jsonl");
      await onDisk("write", path, () => writeFile(path, rows.map((row) => `${printJson(row)}\n`).join("")));
      return use({ kind: "file", file: { path, dateFormat, decimalSeparator, readsRowsAlone: true } }).catch(
        (error: unknown) => {
          if (error instanceof Error) error.message = error.message.replaceAll(path, "the batch");
          throw error;
        },
      );
    });
  }
}
