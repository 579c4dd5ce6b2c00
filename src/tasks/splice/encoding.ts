// Has DuckDB encode what a splice cannot copy, into files whose chunks it then takes.
import { quoteName, quoteText } from "../../duckdb/quote.js";
import type { Session } from "../../duckdb/session.js";
import { type ChunkedFile, openChunked } from "../../parquet/chunks.js";
import { withTableTypes } from "../../parquet/table-types.js";
import { type Field, isPrimitive } from "../../table/schema.js";
import type { WriteLayout } from "../../table/snapshot.js";
import { copyOptions, storedSql } from "../output/copy-statement.js";

export interface Encoding {
  readonly layout: WriteLayout;
  /** It has the columns by name. */
  readonly query: string;
  readonly columns: readonly Field[];
  /** Those that should be marked as required, and no other. DuckDB marks what it knows to hold no NULL. */
  readonly required?: ReadonlySet<Field>;
  /** If given, a row group ends at so many rows. */
  readonly rows?: number;
}

/**
 * DuckDB knows nothing of a scan's values. `try` keeps it so. A list's item is given statistics, which a comparison that
 * stays above it then narrows to "no NULL". Should that fail, the pages are reshaped, which takes twice as long.
 */
function markedQuery({ query, columns, required }: Encoding): string {
  if (!required) return query;
  const filled = columns.filter((column) => required.has(column) && isPrimitive(column.type));
  const values = columns.map((column) => {
    const name = quoteName(column.name);
    return `${filled.includes(column) ? `[${name}][1]` : `try(${name})`} AS ${name}`;
  });
  const marked = `SELECT ${values.join(", ")} FROM (${query})`;
  const tests = filled.map(({ name }) => `${quoteName(name)} >= ${quoteName(name)}`);
  return tests.length > 0 ? `FROM (${marked} OFFSET 0) WHERE ${tests.join(" AND ")}` : marked;
}

export async function encode(session: Session, path: string, encoding: Encoding): Promise<ChunkedFile> {
  const { layout, columns, rows } = encoding;
  const values = columns.map((column) => storedSql(`new_rows.${quoteName(column.name)}`, column));
  const select = `SELECT ${values.join(", ")} FROM (${markedQuery(encoding)}) new_rows`;
  const options = [...copyOptions(layout, columns, { rows }), "PRESERVE_ORDER true"];
  await session.run(`COPY (${select}) TO ${quoteText(path)} (${options.join(", ")})`);
  return withTableTypes(await openChunked(path), columns);
}
