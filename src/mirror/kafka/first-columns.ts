// The columns of a topic's new table, from its first records.
import { writeFile } from "node:fs/promises";
import { openWorkspace } from "../../bind/workspace.js";
import { tableTypesOf, typeSource } from "../../sources/typing/typed.js";
import { onDisk } from "../../storage/local.js";
import { DELETES } from "../../streaming/debezium/debezium.js";
import { changeOf, FLAT_DELETED } from "../../streaming/debezium/debezium-change.js";
import type { RecordContent } from "../../streaming/source-record.js";
import { type Field, newField, type Schema } from "../../table/schema.js";
import { printJson } from "../../util/json.js";
import type { WriteServices } from "../../write/request.js";
import { connectColumns } from "./record-decoder.js";

/** What a record says of its table's columns: their types, or only some values. */
export interface Sample {
  readonly columns?: Schema;
  readonly row?: object;
}

export function sampleOf({ event, columns }: RecordContent, isDebezium: boolean): Sample | undefined {
  if (!isDebezium) return DELETES in event ? undefined : columns ? { columns } : { row: event };
  const image = changeOf(event)?.after;
  if (!image) return undefined;
  const fields = [...image.schemas.values()].filter(({ field }) => field !== FLAT_DELETED);
  return fields.length > 0
    ? { columns: connectColumns({ fields }) }
    : { row: { ...image.values, [FLAT_DELETED]: undefined } };
}

/** As a JSON file's would be. A field that is always null has no type yet, and is added once it has a value. */
export async function inferredColumns(services: WriteServices, rows: readonly object[]): Promise<Field[]> {
  const { session, inputs } = await openWorkspace(services, {}, []);
  try {
    const path = session.tempFile(".jsonl");
    await onDisk("write", path, () => writeFile(path, rows.map((row) => `${printJson(row)}\n`).join("")));
    const staged = await inputs.stage({ kind: "file", file: { path, readsRowsAlone: true } });
    const typed = await typeSource(session, staged);
    const types = await tableTypesOf(session, typed, typed.columns);
    return staged.columns.flatMap(({ name, guess }, index) => {
      const type = types[index];
      return type && guess !== "null" ? newField(name, type) : [];
    });
  } finally {
    await session.close();
  }
}
