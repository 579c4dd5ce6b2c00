// The several relations of an UPDATE … FROM or a DELETE … USING become one source, in which each is a struct.
import { helperName, quoteName } from "../../duckdb/quote.js";
import {
  descendants,
  parseExpressions,
  parseQueries,
  printExpressions,
  type SyntaxNode,
} from "../../duckdb/syntax.js";
import { InvalidInputError, present } from "../../errors.js";
import { expressionsOf, outlineOf, type Statement } from "../../sql/tree.js";
import { findNamed, foldName } from "../../table/schema.js";
import type { Snapshot } from "../../table/snapshot.js";
import { Scope } from "../scope.js";
import { conjunctsOf } from "../semi-joins.js";
import { volatileFunction } from "../volatility.js";
import type { Workspace } from "../workspace.js";

function aliasesIn(relation: SyntaxNode | undefined): { name: string }[] {
  if (relation?.type === "JOIN" && !relation.alias)
    return [...aliasesIn(relation.left), ...aliasesIn(relation.right)];
  const name = [relation?.alias, relation?.table_name, relation?.function?.function_name].find(Boolean);
  return name === undefined ? [] : [{ name }];
}

export async function withJoinedSource(
  { session, inputs }: Workspace,
  statement: Statement,
  from: string,
  table: Snapshot,
): Promise<Statement> {
  const { targetAlias, on = "true" } = statement;
  const all = present((await parseQueries(session, [`SELECT * ${from}`], [from]))[0]);
  await inputs.expose(all);
  const aliases = aliasesIn(all.from_table);
  if (findNamed(aliases, targetAlias))
    throw new InvalidInputError(
      "INVALID_STATEMENT",
      `The target and another table are both called "${targetAlias}"; give one an alias`,
    );
  const columns = await session.columns(`SELECT * ${from}`);
  const texts = expressionsOf(statement).filter((text) => text.toUpperCase() !== "DEFAULT");
  const paths = (await parseExpressions(session, texts))
    .flatMap((node) => descendants(node))
    .map(({ column_names = [] }) => column_names);
  const structs = aliases.flatMap(({ name: alias }) => {
    const fields = new Set(
      paths.flatMap(([first = "", second]) =>
        second !== undefined && foldName(first) === foldName(alias) ? foldName(second) : [],
      ),
    );
    const members = [...fields].map(
      (field) => `${quoteName(field)} := ${quoteName(alias)}.${quoteName(field)}`,
    );
    return members.length > 0 ? [`struct_pack(${members.join(", ")}) AS ${quoteName(alias)}`] : [];
  });
  const bare = new Set(
    paths.flatMap(([first = "", second]) => {
      const isQualified = second !== undefined && findNamed([...aliases, { name: targetAlias }], first);
      return isQualified ? [] : (findNamed(columns, first)?.name ?? []);
    }),
  );
  // Without the terms that join them, the relations would be multiplied.
  const target = new Scope({ alias: targetAlias, columns: table.schema }, undefined);
  const terms = conjunctsOf((await parseExpressions(session, [outlineOf(on)]))[0]).filter(
    (term) => target.targetColumns(term).length === 0 && !volatileFunction(term),
  );
  const selected = [...structs, ...[...bare].map(quoteName)].join(", ") || "1";
  const sql = `SELECT ${selected} ${from} WHERE ${(await printExpressions(session, terms)).join(" AND ") || "true"}`;
  return { ...statement, source: { input: { kind: "query", sql }, alias: helperName("joined") } };
}
