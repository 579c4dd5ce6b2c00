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

function crossJoinsIn(relation: SyntaxNode | undefined): number {
  if (relation?.type !== "JOIN") return 0;
  return Number(relation.ref_type === "CROSS") + crossJoinsIn(relation.left) + crossJoinsIn(relation.right);
}

export async function withJoinedSource(
  { session, inputs }: Workspace,
  statement: Statement,
  { from, target }: NonNullable<Statement["joined"]>,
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
    const isWhole = paths.some(
      ([first = "", second]) => second === undefined && foldName(first) === foldName(alias),
    );
    if (isWhole && !findNamed([...columns, ...table.schema], alias)) return [quoteName(alias)];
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
  const scope = new Scope({ alias: targetAlias, columns: table.schema }, undefined);
  const steady = conjunctsOf((await parseExpressions(session, [outlineOf(on)]))[0]).filter(
    (term) => !volatileFunction(term),
  );
  const own = steady.filter((term) => scope.targetColumns(term).length === 0);
  const links = own.filter((term) => descendants(term).filter((node) => node.column_names).length > 1);
  // Some may be joined only through the target. Its distinct values then take part, and each finds its own rows again.
  const isLinked = links.length >= crossJoinsIn(all.from_table);
  const keys = isLinked
    ? []
    : [...new Set(steady.flatMap((term) => scope.targetColumns(term)))].map(({ name }) => quoteName(name));
  const [alias, source] = [quoteName(targetAlias), helperName("joined")];
  const through =
    keys.length > 0 ? `, (SELECT DISTINCT ${keys.join(", ")} FROM ${quoteName(target)}) ${alias}` : "";
  const selected = [
    ...structs,
    ...[...bare].map(quoteName),
    ...keys.map((key, place) => `${alias}.${key} AS "target #${place}"`),
  ];
  const filter = (await printExpressions(session, keys.length > 0 ? steady : own)).join(" AND ") || "true";
  const sql = `SELECT ${selected.join(", ") || "1"} ${from}${through} WHERE ${filter}`;
  const same = keys.map((key, place) => `${alias}.${key} IS NOT DISTINCT FROM ${source}."target #${place}"`);
  return {
    ...statement,
    on: [...same, `(${outlineOf(on)})`].join(" AND "),
    source: { input: { kind: "query", sql }, alias: source },
  };
}
