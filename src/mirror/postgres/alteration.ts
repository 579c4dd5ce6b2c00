// The steps that give a lake table its source's columns of today.
import { sqlType } from "../../duckdb/types.js";
import type { AlterStep } from "../../sql/tree.js";
import { isPrimitive } from "../../table/schema.js";
import type { Snapshot } from "../../table/snapshot.js";
import { canWiden, DELETED_FLAG } from "../definitions.js";
import type { TablePlan } from "./table-plan.js";
import type { RecordedColumn, TableRecord } from "./table-record.js";

/** False once somebody has altered the lake's table by hand. */
export function hasRecordedColumns({ schema }: Snapshot, { columns, mode }: TableRecord): boolean {
  const names = [
    ...columns.flatMap(({ name, stored }) => (stored ? name : [])),
    ...(mode === "soft-delete" ? [DELETED_FLAG] : []),
  ];
  return schema.length === names.length && schema.every(({ name }) => names.includes(name));
}

/** Undefined if no steps can. */
export function alterationOf(
  snapshot: Snapshot,
  record: TableRecord,
  plan: TablePlan,
): AlterStep[] | undefined {
  if (record.mode !== plan.settings.mode || !hasRecordedColumns(snapshot, record)) return undefined;
  const isSame = (old: RecordedColumn, { number, name }: Pick<RecordedColumn, "number" | "name">): boolean =>
    record.oid === plan.table.oid ? old.number === number : old.name === name;
  const before = record.columns.filter(({ stored }) => stored !== undefined);
  const after = plan.columns.flatMap((column) => (column.field ? { ...column, field: column.field } : []));
  const oldKey = after.filter((column) =>
    before.some((old) => record.key.includes(old.number) && isSame(old, column)),
  );
  if (
    record.key.length !== plan.key.length ||
    plan.key.some((name) => !oldKey.some((column) => column.name === name))
  )
    return undefined;

  const steps: AlterStep[] = before.flatMap((old) =>
    after.some((column) => isSame(old, column)) ? [] : { kind: "drop" as const, path: [old.name] },
  );
  for (const column of after) {
    const { name, field } = column;
    const old = snapshot.schema.find((own) => own.name === before.find((one) => isSame(one, column))?.name);
    if (!old) steps.push({ kind: "add", path: [name], field });
    else if (old.name !== name) steps.push({ kind: "rename", path: [old.name], name });
    if (!old || sqlType(old.type) === sqlType(field.type)) continue;
    if (!isPrimitive(old.type) || !isPrimitive(field.type)) return undefined;
    // A new copy loses nothing in this mode, and asks less of Delta's readers than its type widening.
    const widens =
      record.mode === "upsert"
        ? snapshot.widens(old.type, field.type)
        : canWiden(snapshot, old.type, field.type);
    if (!widens) return undefined;
    steps.push({ kind: "retype", path: [name], field });
  }
  return steps;
}
