// Writes a result as a Parquet file. It is gathered first, since it may come from several queries.
import { InvalidInputError, present } from "../errors.js";
import { quoteName, quoteText } from "./quote.js";
import type { ResultChunk } from "./result-chunk.js";
import type { EngineType, Session } from "./session.js";
import { sqlType, tableTypeOf, TypeId } from "./types.js";

/** DuckDB would write a HUGEINT as a double, and cut an interval to milliseconds. */
function storedType(type: EngineType): string {
  try {
    return type.typeId === TypeId.UBIGINT ? "UBIGINT" : sqlType(tableTypeOf(type, ""));
  } catch (error) {
    if (error instanceof InvalidInputError) return "VARCHAR";
    throw error;
  }
}

/** All chunks must have the same columns. */
export async function writeParquetResult(
  session: Session,
  chunks: AsyncIterable<ResultChunk>,
  path: string,
): Promise<void> {
  let first: { table: string; columns: ResultChunk["columns"] } | undefined;
  const surplus = ["false"];
  let count = 0;
  for await (const { columns, data, start, length } of chunks) {
    const types = columns.map(({ type }, index) => [`c${index}`, type.toString()] as const);
    first ??= { table: await session.createTable("result", Object.fromEntries(types)), columns };
    if (!data) continue;
    await session.append(first.table, (appender) => {
      appender.appendDataChunk(data);
    });
    const end = count + data.rowCount;
    if (length < data.rowCount)
      surplus.push(
        `rowid >= ${count} AND rowid < ${end} AND NOT (rowid >= ${count + start} AND rowid < ${count + start + length})`,
      );
    count = end;
  }
  const { table, columns } = present(first);
  const cells = columns.map(
    ({ name, type }, index) => `CAST(c${index} AS ${storedType(type)}) AS ${quoteName(name)}`,
  );
  await session.run(
    `COPY (SELECT ${cells.join(", ")} FROM ${table} WHERE NOT (${surplus.join(" OR ")})) TO ${quoteText(path)} (FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1, USE_TMP_FILE false)`,
  );
}
