// One SELECT, with its ORDER BY.
import { quoteName } from "../../../duckdb/quote.js";
import { findNamed } from "../../../table/schema.js";
import { type NamedValue, typedSql } from "../members.js";
import { invalid, refuse } from "../refusal.js";
import { holds, isGenerator, type Node, type Select, type SelectItem, type SortKey } from "../syntax/tree.js";
import { holdsType, isInterval, typeName } from "../types.js";
import type { Value } from "../value.js";
import { isAggregate, nameOf, spansRows, valueOf } from "./expressions.js";
import { filterSql } from "./filters.js";
import { type LateralAlias, valueAfter } from "./lateral-aliases.js";
import { expandStar, Grouping, hasColumn, lookUp, type Names, type Rows } from "./names.js";
import { type From, fromOf } from "./relations.js";
import { asKey, requireEquatable, sortSql } from "./windows.js";

interface Output extends NamedValue {
  readonly isUnnamed?: boolean;
}

function ordinalOf(node: Node, count: number, clause: string): number | undefined {
  if (node.kind !== "literal" || node.value.type.kind !== "int") return undefined;
  const place = Number(node.value.literal);
  return place >= 1 && place <= count
    ? place - 1
    : invalid(`${clause} ${place} names none of the ${count} column(s)`);
}

/** A generator in the select list is a LATERAL VIEW whose columns stand in its place. */
function fromAndItems(
  { from, items, groupBy }: Select,
  names: Names,
): { from: From | undefined; items: readonly SelectItem[] } {
  const [item, another] = items.filter(({ node }) => isGenerator(node));
  if (!item || !isGenerator(item.node)) return { from: from && fromOf(from, names), items };
  if (another || groupBy || items.some(({ node }) => holds(node, spansRows)))
    refuse(`${item.node.name} beside a generator, an aggregate or a window`);
  const name = names.translation.alias();
  const { sql, columns } = fromOf(
    {
      kind: "generator",
      input: from,
      call: item.node,
      isOuter: false,
      alias: { name, columns: item.aliases },
    },
    names,
  );
  const star: SelectItem = { ...item, node: { kind: "star", qualifier: [name], except: [] }, aliases: [] };
  return {
    from: {
      sql,
      columns: columns.map((column) =>
        column.qualifier === name ? { ...column, needsQualifier: true } : column,
      ),
    },
    items: items.with(items.indexOf(item), star),
  };
}

function outputsOf(items: readonly SelectItem[], names: Names): Output[] {
  const outputs: Output[] = [];
  const aliases: LateralAlias[] = [];
  for (const {
    node,
    aliases: [alias, more],
    text,
  } of items) {
    if (more !== undefined || (node.kind === "star" && alias !== undefined))
      invalid(`${text} cannot take these names`);
    if (node.kind === "star") {
      outputs.push(...expandStar(names, node));
      continue;
    }
    const name = alias ?? nameOf(node.kind === "cast" ? node.operand : node);
    const value = valueAfter(aliases, node, names);
    outputs.push({ name: name ?? text, isUnnamed: name === undefined, value });
    if (alias !== undefined && !hasColumn(names, alias)) aliases.push({ name: alias, node, value });
  }
  return outputs;
}

function groupKeys({ groupBy = [] }: Select, items: readonly SelectItem[], names: Names): Value[] {
  const plain = items.filter(({ node }) => !holds(node, spansRows));
  const ofItem = ({ node }: SelectItem): Value[] =>
    node.kind === "star" ? expandStar(names, node).map(({ value }) => value) : [valueOf(node, names)];
  if (groupBy === "all") return plain.flatMap(ofItem).filter(({ isConstant }) => !isConstant);
  return groupBy.flatMap((node) => {
    const place = ordinalOf(node, items.length, "GROUP BY");
    if (place !== undefined && items.some((item) => item.node.kind === "star"))
      invalid("GROUP BY cannot count columns beside *");
    const name = node.kind === "name" && node.parts.length === 1 ? node.parts.join() : undefined;
    const named = plain.flatMap((item) => item.aliases.map((alias) => ({ name: alias, item })));
    const item =
      place === undefined
        ? name !== undefined && !hasColumn(names, name)
          ? findNamed(named, name)?.item
          : undefined
        : items[place];
    return item ? ofItem(item) : [valueOf(node, names)];
  });
}

/** Which of an alias and a key of the same name HAVING means has changed between Spark's versions. */
function refuseDoubtfulNames(having: Node, outputs: readonly Output[], names: Names): void {
  const isDoubtful = (node: Node): boolean => {
    const output = node.kind === "name" ? findNamed(outputs, node.parts.join(".")) : undefined;
    const column =
      output && hasColumn(names, output.name)
        ? lookUp({ ...names, grouping: undefined }, [output.name])
        : undefined;
    const key = column && names.grouping?.keyFor(column);
    return key !== undefined && key.sql !== output?.value.sql;
  };
  if (holds(having, isDoubtful)) refuse("a name in HAVING that is both a key and another column's alias");
}

function orderSql(
  orderBy: readonly SortKey[],
  outputs: readonly Output[],
  names: Names,
  isDistinct: boolean,
): string[] {
  const [first, second] = orderBy;
  const isAll =
    first?.node.kind === "name" &&
    !second &&
    /^all$/i.test(first.node.parts.join()) &&
    !hasColumn(names, "all") &&
    !findNamed(outputs, "all");
  if (isAll) return outputs.map(({ value }, place) => sortSql(String(place + 1), value, first));
  return orderBy.flatMap((key) => {
    const value =
      outputs[ordinalOf(key.node, outputs.length, "ORDER BY") ?? -1]?.value ??
      valueOf(key.node, { ...names, outputs });
    const place = outputs.findIndex((output) => output.value.sql === value.sql) + 1;
    if (place === 0 && isDistinct) refuse("ORDER BY on what SELECT DISTINCT does not list");
    return value.isConstant ? [] : [sortSql(place > 0 ? String(place) : value.sql, value, key)];
  });
}

/** As the caller of the whole query gets it. */
function finalSql({ name, value }: Output): string {
  const { sql, type } = value;
  if (!isInterval(type) && holdsType(type, isInterval)) refuse(`a result of the type ${typeName(type)}`);
  const shown =
    type.kind === "void"
      ? "NULL"
      : isInterval(type)
        ? `to_${type.kind === "months" ? "months" : "microseconds"}(${sql})`
        : sql;
  return `${shown} AS ${quoteName(name)}`;
}

/** `outer` has no columns of its own. */
export function selectRows(
  select: Select,
  orderBy: readonly SortKey[],
  outer: Names,
  isOutermost: boolean,
): Rows {
  const { isDistinct, where, having, windows } = select;
  const { from, items } = fromAndItems(select, outer);
  const input: Names = { ...outer, columns: from?.columns ?? [], place: from?.place };
  let source = `${from ? ` FROM ${from.sql}` : ""}${where ? ` WHERE ${filterSql(where, input)}` : ""}`;
  const isGrouped = select.groupBy ?? having ?? items.find(({ node }) => holds(node, isAggregate));
  const keys = groupKeys(select, items, input).map((key) => requireEquatable(key, "GROUP BY"));
  const grouping = isGrouped && new Grouping(outer.translation.alias(), keys);
  const names: Names = { ...input, grouping, windows };
  const outputs = outputsOf(items, names);
  if (isDistinct) for (const { value } of outputs) requireEquatable(value, "DISTINCT");
  if (having) refuseDoubtfulNames(having, outputs, names);
  const kept = having ? ` WHERE ${filterSql(having, { ...names, outputs, windows: undefined })}` : "";
  const order = orderSql(orderBy, outputs, names, isDistinct);
  // A filter or a projection keeps the order of its input.
  const keepsOrder =
    orderBy.length === 0 && !grouping && !isDistinct && !items.some(({ node }) => holds(node, spansRows));
  if (keepsOrder && input.place) order.push(input.place);
  if (grouping) {
    // Without an aggregate, no key would not mean one row.
    const slots = [...keys.map((key) => asKey(key).sql), ...grouping.slots.slice(keys.length), "count(*)"];
    const groupBy = keys.length > 0 ? ` GROUP BY ${keys.map((_, place) => place + 1).join(", ")}` : "";
    source = ` FROM (SELECT ${slots.join(", ")}${source}${groupBy}) ${grouping.alias}(${slots.map((_, place) => `c${place}`).join(", ")})${kept}`;
  }
  const list = outputs
    .map((output) => (isDistinct ? { ...output, value: asKey(output.value) } : output))
    .map((output) => (isOutermost ? finalSql(output) : typedSql(output.value)));
  return {
    sql: `SELECT ${isDistinct ? "DISTINCT " : ""}${list.join(", ")}${source}${order.length > 0 ? ` ORDER BY ${order.join(", ")}` : ""}`,
    isSorted: order.length > 0,
    columns: outputs.map(({ name, isUnnamed, value: { type, paddedLength } }) => ({
      name,
      isUnnamed,
      type,
      paddedLength,
    })),
  };
}
