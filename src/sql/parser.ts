// From a statement's tokens to its command.
import { InvalidInputError, UnsupportedFeatureError } from "../errors.js";
import { suggestion } from "../util/suggestion.js";
import type { Command } from "./command.js";
import { Cursor } from "./cursor.js";
import { readQuery } from "./fragments.js";
import { refuseSparkisms, refuseSparkTypes, STATE_DIALECT } from "./sparkisms.js";
import * as tables from "./statements/tables.js";
import * as utilities from "./statements/utilities.js";
import { parseWrite, WRITE_VERBS } from "./statements/writes.js";
import { type Dialect, is, type Token } from "./tokens.js";

const PARSERS: Readonly<Record<string, (cursor: Cursor) => Command>> = {
  CREATE: tables.create,
  "REPLACE TABLE": (cursor) => tables.createTable(cursor, true, true),
  ALTER: tables.alter,
  DROP: tables.drop,
  OPTIMIZE: utilities.optimize,
  REORG: utilities.reorg,
  VACUUM: utilities.vacuum,
  RESTORE: utilities.restore,
  REFRESH: utilities.refresh,
  ANALYZE: utilities.analyze,
  SHOW: utilities.show,
  USE: utilities.use,
  SET: utilities.set,
};
const QUERY_VERBS =
  "SELECT FROM WITH VALUES TABLE ( DESCRIBE DESC SUMMARIZE PIVOT UNPIVOT PIVOT_WIDER PIVOT_LONGER".split(" ");
const REFUSED: Readonly<Record<string, string>> = {
  CALL: "use OPTIMIZE, VACUUM, RESTORE or ALTER TABLE",
  BEGIN: "each statement is a commit of its own",
  START: "each statement is a commit of its own",
  COMMIT: "each statement is a commit of its own",
  ROLLBACK: "each statement is a commit of its own",
  CACHE: "leave it out, since nothing is cached between statements",
  UNCACHE: "leave it out, since nothing is cached between statements",
  DECLARE: "use a parameter",
  COMMENT: "use ALTER TABLE",
  RESET: "use SET",
  COPY: "use INSERT with a file's quoted path",
};

/** The keyword that says what a statement does: its first, or the first after its WITH. */
function verbOf(tokens: readonly Token[]): Token | undefined {
  if (!is(tokens[0], "WITH")) return tokens[0];
  let depth = 0;
  return tokens.find((token, index) => {
    const followsQuery = depth === 0 && is(tokens[index - 1], ")") && !is(token, ",") && !is(token, "AS");
    depth += Number(is(token, "(")) - Number(is(token, ")"));
    return followsQuery;
  });
}

function unknownStatement(cursor: Cursor): Error {
  const word = cursor.peek()?.text.toUpperCase() ?? "";
  if (Object.hasOwn(REFUSED, word))
    return new UnsupportedFeatureError(`${word} is not supported; ${REFUSED[word] ?? ""}`);
  const verbs = ["SELECT", ...WRITE_VERBS, ...Object.keys(PARSERS), "DESCRIBE", "EXPLAIN"];
  const { message } = cursor.unexpected(
    "a statement such as SELECT, MERGE, INSERT, UPDATE, DELETE or CREATE TABLE",
  );
  return new InvalidInputError("SYNTAX", `${message}.${suggestion(word, verbs)}`);
}

function explain(cursor: Cursor, tokens: readonly Token[]): Command {
  if (cursor.sees("ANALYZE"))
    throw new UnsupportedFeatureError("EXPLAIN ANALYZE is not supported; use a dry run");
  const command = commandOf(cursor, tokens.slice(1));
  if (command.kind === "write" || command.kind === "query") return { kind: "explain", command };
  throw new UnsupportedFeatureError(
    "EXPLAIN takes only a query, or a statement that changes rows or columns",
  );
}

function commandOf(cursor: Cursor, tokens: readonly Token[]): Command {
  const verb = verbOf(tokens);
  if (WRITE_VERBS.some((text) => is(verb, text))) return parseWrite(cursor);
  if (cursor.accept("EXPLAIN")) return explain(cursor, tokens);
  if (utilities.seesDescription(cursor) && cursor.acceptAny("DESCRIBE", "DESC"))
    return utilities.describe(cursor);
  const parse = PARSERS[cursor.acceptAny(...Object.keys(PARSERS)) ?? ""];
  if (parse) return parse(cursor);
  if (!QUERY_VERBS.some((text) => cursor.sees(text))) throw unknownStatement(cursor);
  return { kind: "query", sql: readQuery(cursor) };
}

function assertDialectIsClear(command: Command, tokens: readonly Token[]): void {
  const definesColumns =
    command.kind === "write"
      ? command.statement.alteration
      : command.kind === "createTable" && command.columns;
  if (definesColumns) refuseSparkTypes(tokens);
  else if (["write", "createTable", "createView"].includes(command.kind)) refuseSparkisms(tokens);
  else if (command.kind === "set")
    throw new InvalidInputError("INVALID_STATEMENT", `This is a setting of Spark's. ${STATE_DIALECT}`);
}

/** Without a dialect it is DuckDB's, and a write that looks like Spark's is refused. */
export function parseCommand(tokens: readonly Token[], dialect: Dialect | undefined): Command {
  const cursor = new Cursor(tokens, dialect);
  const command = commandOf(cursor, tokens);
  cursor.expectEnd();
  if (dialect === undefined) assertDialectIsClear(command, tokens);
  return command;
}
