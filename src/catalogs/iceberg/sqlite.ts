import { existsSync, mkdirSync } from "node:fs";
import path from "node:path";
import Libsql from "libsql";
import { messageOf, StorageError } from "../../errors.js";
import { UnclearWriteError } from "../../storage/storage.js";
import { badCatalog } from "../refusals.js";
import { type Database, isQuery, type StatementResult } from "./database.js";

/** Other processes hold the lock for one statement at a time. */
const LOCK_TIMEOUT_MS = 30_000;

const CODES: readonly (readonly [RegExp, StorageError["code"]])[] = [
  [/locked|busy/i, "UNAVAILABLE"],
  [/readonly|unable to open|permission/i, "ACCESS_DENIED"],
  [/disk is full/i, "NO_SPACE"],
  [/not a database|no such column|no column named|constraint/i, "REQUEST_REFUSED"],
];

/** `sqlite:///relative` and `sqlite:////absolute` as in SQLAlchemy, and `jdbc:sqlite:path` as in Java. */
function fileOf(catalog: string, uri: string): string {
  const file = uri
    .replace(/^(jdbc:sqlite:(file:(\/\/(?=\/))?)?|sqlite(\+\w+)?:(\/\/\/)?)/i, "")
    .replace(/\?.*$/s, "");
  if (/^(\/\/.*|:memory:|)$/s.test(file))
    throw badCatalog(catalog, "needs a file, as in sqlite:///catalog.db");
  return file;
}

export function openSqlite(catalog: string, uri: string, folder: string): Database {
  const file = path.resolve(folder, fileOf(catalog, uri));
  let connection: Libsql.Database | undefined;

  const execute = (statement: string, values: readonly (string | null)[]): StatementResult | undefined => {
    // Only making a table makes the file, so a mistyped path leaves nothing behind.
    if (!connection && statement.startsWith("CREATE")) mkdirSync(path.dirname(file), { recursive: true });
    else if (!connection && !existsSync(file)) return undefined;
    connection ??= new Libsql(file, { timeout: LOCK_TIMEOUT_MS });
    const ordered = Array.from(statement.matchAll(/\$(\d+)/g), ([, number]) => values[Number(number) - 1]);
    const prepared = connection.prepare(statement.replace(/\$\d+/g, "?"));
    if (isQuery(statement)) return { rows: prepared.all(ordered) as StatementResult["rows"], changed: 0 };
    return { rows: [], changed: prepared.run(ordered).changes };
  };

  const close = (): Promise<void> => {
    connection?.close();
    connection = undefined;
    return Promise.resolve();
  };

  return {
    close,
    async run(statement, values) {
      try {
        return execute(statement, values);
      } catch (error) {
        const reason = messageOf(error);
        if (/no such table/.test(reason)) return undefined;
        await close();
        const message = `The catalog "${catalog}" failed in ${file}: ${reason}`;
        const code = CODES.find(([pattern]) => pattern.test(reason))?.[1];
        throw code || isQuery(statement)
          ? new StorageError(code ?? "IO", message)
          : new UnclearWriteError(message);
      }
    },
  };
}
