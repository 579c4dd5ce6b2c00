// Row ids and row versions, under one name for both formats.
import type { Row } from "../../src/index.js";
import { byId, type Format, lake, type SharedTable } from "./shared-table.js";

const ICEBERG_COLUMNS = "_row_id AS rowId, _last_updated_sequence_number AS rowVersion";

export const SPARK_LINEAGE: Readonly<Record<Format, string>> = {
  iceberg: ICEBERG_COLUMNS,
  delta: "_metadata.row_id AS rowId, _metadata.row_commit_version AS rowVersion",
};

const OUR_LINEAGE: Readonly<Record<Format, string>> = {
  iceberg: ICEBERG_COLUMNS,
  delta: "_row_id AS rowId, _row_commit_version AS rowVersion",
};

export function sparkRowsWithLineage(shared: SharedTable): Promise<Row[]> {
  return shared.sparkRows("", `*, ${SPARK_LINEAGE[shared.format]}`);
}

export async function ourRowsWithLineage(shared: SharedTable): Promise<Row[]> {
  const tables = { target: await shared.open() };
  return byId(await lake.query(`SELECT *, ${OUR_LINEAGE[shared.format]} FROM target`, { tables }));
}
