// One source table and its table in the lake: whether that can follow the log, and the commits by which it does.
import { InvalidInputError, present, UnsupportedFeatureError } from "../../errors.js";
import { insertStatement, overwriteStatement } from "../../sql/shapes.js";
import type { AlterStep, Statement } from "../../sql/tree.js";
import type { Snapshot } from "../../table/snapshot.js";
import { sum } from "../../util/collections.js";
import { overtaken } from "../change-source.js";
import { recordStep } from "../definitions.js";
import type { BulkWrite, MirroredTable } from "../mirrored-table.js";
import { alterationOf, hasRecordedColumns } from "./alteration.js";
import { segmentsOf, type TableChanges } from "./batch.js";
import { type Connection, stateBehind } from "./connection.js";
import type { WantedTable } from "./log-decoder.js";
import { OWN_TABLE } from "./moved-values.js";
import { areReadable } from "./spellings.js";
import { Spool } from "./spool.js";
import { changesStatement, copiedRows, type MappedSpool, upsertStatement } from "./spooled-rows.js";
import type { TablePlan } from "./table-plan.js";
import {
  attachedParts,
  changeBehindLog,
  columnNumbers,
  type JobIdentity,
  newlySpelled,
  numbered,
  RECORD_VERSION,
  recordAt,
  recordOf,
  type TableRecord,
} from "./table-record.js";

/** The one partition of the job's offsets. */
const POSITION = "lsn";

export class FollowedTable {
  /** Undefined while there is no table. */
  snapshot: Snapshot | undefined;
  /** Undefined unless it is this job's. */
  record: TableRecord | undefined;
  /** The table holds the transactions that committed before it. */
  position: bigint | undefined;
  /** Words for why it must be copied again, once that is known. */
  copyReason: string | undefined;

  constructor(
    readonly lake: MirroredTable,
    private readonly identity: JobIdentity,
    public plan: TablePlan,
  ) {}

  get name(): string {
    return this.plan.name;
  }

  /** The record by which the log is read from here on. */
  get logRecord(): TableRecord {
    return recordAt(present(this.record), present(this.position));
  }

  get currentRecord(): TableRecord {
    return recordOf(this.identity, this.plan);
  }

  wanted(position = present(this.position)): WantedTable {
    const { settings, table, columns, key } = this.plan;
    return {
      position,
      appends: settings.mode === "append",
      isPartitioned: table.isPartitioned,
      columns: columns.map(({ name }) => name),
      key,
    };
  }

  async open(): Promise<void> {
    const snapshot = (this.snapshot = await this.lake.open());
    const record = snapshot && this.lake.recordIn(snapshot);
    if (record && record.version !== RECORD_VERSION)
      throw new UnsupportedFeatureError(
        `${this.lake.place.shown} is the mirror of another kind of source, or of a newer release`,
      );
    this.record = record?.job === this.identity.job ? (record as unknown as TableRecord) : undefined;
    this.position = this.record && snapshot?.offsets(this.identity.job).get(POSITION);
  }

  /** Words for why only a new copy, which the user must ask for, can mend the table. */
  async obstacle(): Promise<string | undefined> {
    const { snapshot, record, plan } = this;
    if (!snapshot) return undefined;
    if (!record) {
      const job = this.lake.recordIn(snapshot)?.job;
      return typeof job === "string"
        ? `belongs to the job ${job}, which goes on with --name ${job}`
        : "is not a mirror's table";
    }
    if (record.system !== this.identity.system) return "was copied from another server";
    if (record.mode !== plan.settings.mode)
      return `was made in the mode ${record.mode}, and not ${plan.settings.mode}`;
    if (!hasRecordedColumns(snapshot, record)) return "has had its columns changed by hand";
    if (this.position === undefined || (await snapshot.hasStaleOffsets(this.identity.job)))
      return "is behind the slot, as after a restore";
    const exposed = plan.columns.find(({ number, name, field }) => {
      const old = record.oid === plan.table.oid ? numbered(record, number) : undefined;
      return field && old && old.stored === undefined && old.name !== name;
    });
    return exposed && `would get the column "${exposed.name}", which was left out under its old name`;
  }

  /** Words for why the table could not be created, as with a `partitionBy` that names no column. */
  definitionProblem(): string | undefined {
    const { lake, plan, snapshot } = this;
    try {
      if (!snapshot) lake.definition({ columns: plan.fields, key: plan.key }, plan.settings, {});
      return undefined;
    } catch (error) {
      if (error instanceof InvalidInputError) return `${this.name}: ${error.message}`;
      throw error;
    }
  }

  /** Sets `copyReason` if the source has changed in a way that the log does not show. */
  async judge(connection: Connection, changes?: TableChanges): Promise<void> {
    const [{ logRecord, currentRecord, plan }, record] = [this, present(this.record)];
    this.copyReason ??=
      changeBehindLog(record, currentRecord, plan) ?? changeBehindLog(logRecord, currentRecord, plan);
    if (!alterationOf(present(this.snapshot), record, plan))
      this.copyReason ??= "A column has a type that its table cannot change to";
    if (plan.settings.mode !== "append" && changes?.parts.some((oid) => !(oid in currentRecord.files)))
      this.copyReason ??= "A partition was dropped or detached";
    for (const { name, oid } of this.copyReason === undefined ? attachedParts(logRecord, plan) : []) {
      const rows = await connection.rows(`SELECT FROM ONLY ${name} LIMIT 1`).catch((error: unknown) => {
        // It may be gone, or be readable only through its table.
        if (stateBehind(error)?.startsWith("42")) return [{}];
        throw error;
      });
      if (rows.length > 0 || changes?.parts.includes(oid))
        this.copyReason ??= `The partition ${name} was attached, and has rows`;
    }
    const spools = changes && this.mappedSpools(changes, true);
    for (const column of spools && this.copyReason === undefined
      ? newlySpelled(logRecord, currentRecord)
      : []) {
      if (!(await areReadable(connection, this.lake.engine, present(spools), column)))
        this.copyReason ??= `The column "${column.name}" has a type whose values are now spelled otherwise`;
    }
  }

  /** Undefined if the log has columns that the catalog does not explain. Without `keepsAll`, rows before a TRUNCATE are left out. */
  mappedSpools({ steps }: TableChanges, keepsAll: boolean): MappedSpool[] | undefined {
    const [cut, { logRecord, currentRecord }] = [steps.lastIndexOf("truncate"), this];
    const spools = steps.flatMap((step, index) =>
      step === "truncate" || (index < cut && !keepsAll)
        ? []
        : {
            spool: step.spool,
            numbers: columnNumbers(logRecord, currentRecord, step.relation),
            isTruncated: index < cut,
          },
    );
    return spools.every((own) => own.numbers) ? (spools as MappedSpool[]) : undefined;
  }

  /** Takes the table to the position `end`, or else sets `copyReason`. */
  async apply(changes: TableChanges | undefined, end: bigint, tempFolder: string): Promise<void> {
    const { plan, currentRecord, logRecord } = this;
    const spools = changes && this.mappedSpools(changes, plan.settings.mode === "soft-delete");
    if (changes && !spools) this.copyReason = "The log has other columns than the catalog";
    const isRecorded =
      JSON.stringify({ ...this.record, earlier: undefined }) === JSON.stringify(currentRecord);
    if (this.copyReason !== undefined || (!changes && isRecorded)) return;
    // Again before each commit, since a restore may come while the job runs.
    const snapshot = await this.lake.snapshot();
    if (await snapshot.hasStaleOffsets(this.identity.job)) throw overtaken(this.lake.place.shown);
    if (!isRecorded) {
      const record = changes
        ? { ...currentRecord, earlier: { record: { ...logRecord, earlier: undefined }, until: String(end) } }
        : currentRecord;
      if (!(await this.#alter(alterationOf(snapshot, present(this.record), plan), record))) {
        this.copyReason = "Its table cannot follow the change of its columns";
        return;
      }
    }
    if (!changes || !spools) return;
    const none = { spool: new Spool(tempFolder), numbers: [] };
    const statement = changesStatement(
      plan,
      spools.length > 0 ? spools : [none],
      changes.steps.includes("truncate"),
    );
    const namedInputs = [[OWN_TABLE, { kind: "table", store: this.lake.store }] as const];
    await this.lake.applyBulk({ ...this.#movingTo(end, statement), namedInputs });
    this.position = end;
    this.lake.tally.addRows(sum(segmentsOf(changes), ({ spool }) => spool.rows));
  }

  /** Gives the table the rows of a copy. Unless `mayReplace`, the rows that it has flagged as deleted must stay. */
  async load(spool: Spool, position: bigint, mayReplace: boolean): Promise<void> {
    const { lake, plan, record, currentRecord } = this;
    const snapshot = this.snapshot && (await lake.snapshot());
    const rows = copiedRows(plan, spool);
    const insertion = insertStatement(rows, { kind: "star" });
    const definition = lake.definition(
      { columns: plan.fields, key: plan.key },
      plan.settings,
      currentRecord,
      snapshot,
    );
    const steps = snapshot && record && alterationOf(snapshot, record, plan);
    const isSoft = plan.settings.mode === "soft-delete";
    if (!snapshot) await lake.create(definition, this.#movingTo(position, insertion));
    else if (
      steps?.length === 0 ||
      (isSoft && (await this.#alter(steps, { ...currentRecord, awaitsCopy: true })))
    ) {
      const statement = isSoft
        ? upsertStatement(plan, rows, true, { skipUnchanged: { ignore: [] } })
        : overwriteStatement(rows, { kind: "star" }, undefined);
      await lake.applyBulk(this.#movingTo(position, statement));
      await lake.alter([recordStep(currentRecord)]);
    } else if (mayReplace || !isSoft)
      await lake.applyBulk(this.#movingTo(position, { ...insertion, replacement: definition }));
    else throw this.refusalToReplace();
    this.copyReason = undefined;
    await this.open();
  }

  refusalToReplace(): InvalidInputError {
    return new InvalidInputError(
      "SOURCE_CHANGED",
      `${this.name} must be copied again. ${this.copyReason ?? ""}. That would take from ${this.lake.place.shown} the rows that the source has deleted. ` +
        `Give it another table ("into" in perTable) or, if they may go, run with --recopy ${this.name}`,
    );
  }

  #movingTo(position: bigint, statement: Statement): BulkWrite {
    const stored = this.position ?? this.snapshot?.offsets(this.identity.job).get(POSITION);
    const expected = new Map(stored === undefined ? [] : [[POSITION, stored]]);
    return {
      statement,
      offsets: { appId: this.identity.job, offsets: new Map([[POSITION, position]]), expected },
    };
  }

  /** False if the format refuses the steps, as it does two names that change places. */
  async #alter(steps: readonly AlterStep[] | undefined, record: TableRecord): Promise<boolean> {
    if (!steps) return false;
    try {
      await this.lake.alter([...steps, recordStep(record)]);
    } catch (error) {
      const isRefused =
        error instanceof UnsupportedFeatureError ||
        (error instanceof InvalidInputError && error.code === "INVALID_SCHEMA");
      if (isRefused && steps.length > 0) return false;
      throw error;
    }
    [this.record, this.snapshot] = [record, await this.lake.snapshot()];
    return true;
  }
}
