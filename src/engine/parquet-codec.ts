import { readFile, writeFile } from "node:fs/promises";
import { damagedFile, InvalidInputError, messageOf, missingFile, StorageError } from "../errors.js";
import { onDisk } from "../storage/local.js";
import type { ParquetCodec } from "../table/parquet-codec.js";
import type { Engine } from "./engine.js";
import { quotePaths, quoteText } from "./quote.js";
import { sqlType } from "./types.js";

export function parquetCodec(engine: Engine): ParquetCodec {
  return {
    read: (location) =>
      engine.withSession(async (session) => {
        const query = `SELECT to_json(whole_row) AS json FROM read_parquet(${quotePaths([location])}, hive_partitioning = false) whole_row`;
        const rows = await session.rows<{ json: string }>(query).catch((error: unknown) => {
          engine.assertOpen();
          const code = error instanceof StorageError ? error.code : undefined;
          if (code === "NOT_FOUND") throw missingFile(location);
          throw code === "IO" || error instanceof InvalidInputError
            ? damagedFile(location, messageOf(error), error)
            : error;
        });
        return rows.map((row) => row.json);
      }),

    encode: (schema, rows) =>
      engine.withSession(async (session) => {
        const [input, output] = [session.tempFile(".jsonl"), session.tempFile(".parquet")];
        await onDisk("write", input, () =>
          writeFile(
            input,
            rows.map((row) => `${row}\n`),
          ),
        );
        const columns = schema.map(
          (column) => `${quoteText(column.name)}: ${quoteText(sqlType(column.type))}`,
        );
        await session.run(`COPY (
          SELECT * FROM read_json(${quotePaths([input])}, format = 'newline_delimited', hive_partitioning = false, columns = {${columns.join(", ")}})
        ) TO ${quoteText(output)} (FORMAT parquet, COMPRESSION snappy)`);
        return onDisk("read", output, () => readFile(output));
      }),
  };
}
