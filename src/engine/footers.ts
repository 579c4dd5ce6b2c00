// What the footers of data files say, and which file is to blame when a scan fails.
import {
  damagedFile,
  InvalidInputError,
  LakemergeError,
  messageOf,
  missingFile,
  StorageError,
  UnsupportedFeatureError,
} from "../errors.js";
import type { Storage } from "../storage/storage.js";
import { type Field, foldName } from "../table/schema.js";
import type { ReadLayout } from "../table/snapshot.js";
import { quoteName, quotePaths } from "./quote.js";
import { POSITION, type ScanFile, scanQuery } from "./scan.js";
import type { Session } from "./session.js";

export interface RowGroup {
  readonly firstRow: number;
  readonly rows: number;
}

export interface Footer {
  readonly recordCount: number;
  readonly rowGroups: readonly RowGroup[];
  /** The compressed size of a column; undefined if the file does not hold it. */
  columnBytes(column: Field): number | undefined;
}

interface FooterRow {
  location: string;
  nodes: string;
  sizes: string;
  groupRows: string;
}

type SchemaNode = [name: string, id: number | null, children: number | null];

/** Sums the sizes of the leaves below each column. The schema is a tree in pre-order. */
function sizesOfColumns(nodes: readonly SchemaNode[], leafSizes: readonly number[]): [SchemaNode, number][] {
  const columns: [SchemaNode, number][] = [];
  let leaf = 0;
  let open = 0;
  for (const node of nodes.slice(1)) {
    if (open === 0) columns.push([node, 0]);
    open += (node[2] ?? 0) - (open === 0 ? 0 : 1);
    const column = columns.at(-1);
    if (column && !node[2]) column[1] += leafSizes[leaf++] ?? 0;
  }
  return columns;
}

function toFooter(row: FooterRow, file: ScanFile, { findColumnsBy }: ReadLayout): Footer {
  let recordCount = 0;
  const rowGroups = (JSON.parse(row.groupRows) as number[]).map((rows) => ({
    firstRow: (recordCount += rows) - rows,
    rows,
  }));
  if (recordCount !== (file.recordCount ?? recordCount)) {
    throw damagedFile(
      file.location,
      `it holds ${recordCount} rows, where ${String(file.recordCount)} are recorded`,
    );
  }
  const columns = sizesOfColumns(JSON.parse(row.nodes) as SchemaNode[], JSON.parse(row.sizes) as number[]);
  if (findColumnsBy === "id" && columns.every(([[, id]]) => id === null)) {
    throw new UnsupportedFeatureError(`${file.location} has no field ids, and name mapping is not supported`);
  }
  const sizes = new Map(
    columns.map(([[name, id], size]) => [findColumnsBy === "id" ? id : foldName(name), size]),
  );
  return {
    recordCount,
    rowGroups,
    columnBytes: (column) => sizes.get(findColumnsBy === "id" ? column.id : foldName(column.physicalName)),
  };
}

/** Reads the files' footers, in their order, and checks them against the table's metadata. */
export async function readFooters(
  session: Session,
  layout: ReadLayout,
  files: readonly ScanFile[],
): Promise<Footer[]> {
  if (files.length === 0) return [];
  const paths = quotePaths(files.map((file) => file.location));
  const rows = await session.rows<FooterRow>(`
    WITH chunks AS MATERIALIZED (
      SELECT file_name, row_group_id, row_group_num_rows, column_id, total_compressed_size FROM parquet_metadata(${paths}))
    SELECT file_name AS location, nodes, coalesce(sizes, '[]') AS sizes, coalesce(groups, '[]') AS "groupRows"
    FROM (SELECT file_name, to_json(list(json_array(name, field_id, num_children) ORDER BY column_id)) AS nodes
          FROM parquet_schema(${paths}) GROUP BY ALL)
    LEFT JOIN (SELECT file_name, to_json(list(size ORDER BY column_id)) AS sizes
               FROM (SELECT file_name, column_id, sum(total_compressed_size) AS size FROM chunks GROUP BY ALL) GROUP BY ALL) USING (file_name)
    LEFT JOIN (SELECT file_name, to_json(list(row_group_num_rows ORDER BY row_group_id)) AS groups
               FROM chunks WHERE column_id = 0 GROUP BY ALL) USING (file_name)`);
  const byLocation = new Map(rows.map((row) => [row.location, row]));
  return files.map((file) => {
    const row = byLocation.get(file.location);
    if (!row) throw missingFile(file.location);
    return toFooter(row, file, layout);
  });
}

/** Failures that a statement brings on itself, so that reading every file again would be in vain. */
function isStatementFault(error: unknown): boolean {
  if (error instanceof StorageError) return error.code !== "IO" && error.code !== "NOT_FOUND";
  if (!(error instanceof InvalidInputError))
    return !(error instanceof LakemergeError && error.code === "INTERNAL");
  if (error.code === "BAD_CAST") return !/Parquet|reading file/i.test(error.message);
  return error.code !== "INVALID_VALUE" || /^(Division by zero|Overflow in)/.test(error.message);
}

/** DuckDB does not always say which file it failed on. This reads each alone, to return an error that does. */
export async function blameFile(
  error: unknown,
  { session, storage }: { session: Session; storage: Storage },
  layout: ReadLayout,
  files: readonly ScanFile[],
): Promise<unknown> {
  if (isStatementFault(error)) return error;
  const named = files.filter((file) => messageOf(error).includes(file.location));
  for (const file of named.length > 0 ? named : files) {
    if (!(await storage.stat(file.location))) return missingFile(file.location);
    const columns = [...layout.schema.map((column) => quoteName(column.name)), POSITION].join(", ");
    try {
      await session.run(`SELECT max(hash(${columns})) FROM (${scanQuery(layout, [file], layout.schema)})`);
    } catch (cause) {
      session.signal?.throwIfAborted();
      return damagedFile(file.location, messageOf(cause), cause);
    }
  }
  return error;
}
