// The statements that change rows.
import { helperName } from "../../duckdb/quote.js";
import type { WriteCommand } from "../command.js";
import { Cursor } from "../cursor.js";
import { duckDbSql, readExpression, readQuery, withColumnNames } from "../fragments.js";
import { filteredStatement } from "../shapes.js";
import { readTableName } from "../table-names.js";
import { is, type Token, tokenize } from "../tokens.js";
import type { Action, Input, Statement } from "../tree.js";
import { insert } from "./insert.js";
import { merge } from "./merge.js";
import { acceptDuckDb, assignments, optionalAlias, optionalColumns, refuseAt, sourceOf } from "./parts.js";

type Parsed = Pick<WriteCommand, "target" | "statement">;

export const WRITE_VERBS = ["MERGE", "INSERT", "UPDATE", "DELETE", "TRUNCATE"] as const;

/** One relation is a source as a MERGE has it. Several are joined when the statement is bound. */
function relationsOf(tokens: readonly Token[], target: string): Pick<Statement, "source" | "joined"> {
  const cursor = new Cursor(tokens);
  cursor.tokensUntil("a table", ",", "JOIN");
  if (
    !cursor.isAtEnd ||
    (is(tokens[0], "(") && !/^(SELECT|VALUES|FROM|WITH|\()$/i.test(tokens[1]?.text ?? ""))
  )
    return {
      joined: {
        target,
        from: duckDbSql([
          ...tokenize("FROM"),
          ...tokens.map((token) => ({
            ...token,
            spaceBefore: token === tokens[0] ? " " : token.spaceBefore,
          })),
        ]),
      },
    };
  const only = new Cursor(tokens);
  const source = sourceOf(only);
  only.expectEnd();
  return { source };
}

function updateOrDelete(cursor: Cursor, isDelete: boolean): Parsed {
  if (isDelete) cursor.expect("FROM");
  const { name: target, alias } = readTableName(cursor);
  const targetAlias = optionalAlias(cursor, "SET", "WHERE", "USING", "RETURNING") ?? alias;
  const action: Action = isDelete ? { kind: "delete" } : assignments(cursor, "WHERE", "FROM", "RETURNING");
  const others = acceptDuckDb(cursor, isDelete ? "USING" : "FROM")
    ? relationsOf(cursor.tokensUntil("a table", "WHERE", "RETURNING"), target)
    : undefined;
  const condition = cursor.accept("WHERE") ? readExpression(cursor, "a condition", "RETURNING") : undefined;
  if (!others) return { target, statement: filteredStatement(targetAlias, action, condition) };
  return {
    target,
    statement: {
      operation: "MERGE",
      targetAlias,
      ...others,
      on: condition ?? "true",
      clauses: [{ kind: "matched", action }],
    },
  };
}

function truncate(cursor: Cursor): Parsed {
  cursor.accept("TABLE");
  const { name: target } = readTableName(cursor);
  refuseAt(cursor, "PARTITION", "use DELETE");
  return { target, statement: filteredStatement(helperName("truncated"), { kind: "delete" }, undefined) };
}

function namedQuery(cursor: Cursor): [string, Input] {
  refuseAt(cursor, "RECURSIVE", "put it inside the source");
  const [name, columns = []] = [cursor.name("a name"), optionalColumns(cursor)];
  cursor.expect("AS");
  const sql = cursor.bracketed(() => readQuery(cursor, "distinct"));
  return [name, { kind: "query", sql: withColumnNames(sql, columns) }];
}

export function parseWrite(cursor: Cursor): WriteCommand {
  const namedQueries = cursor.accept("WITH") ? cursor.list(() => namedQuery(cursor)) : [];
  const verb = cursor.expectAny(...WRITE_VERBS);
  const { target, statement } =
    verb === "UPDATE" || verb === "DELETE"
      ? updateOrDelete(cursor, verb === "DELETE")
      : { MERGE: merge, INSERT: insert, TRUNCATE: truncate }[verb](cursor);
  const returning = acceptDuckDb(cursor, "RETURNING") ? duckDbSql(cursor.tokensUntil("columns")) : undefined;
  return {
    kind: "write",
    target,
    namedQueries,
    statement: { ...statement, returning, isSpark: cursor.dialect === "spark" },
  };
}
