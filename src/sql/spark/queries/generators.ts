// explode and its like, which make rows of an array or a map.
import { present } from "../../../errors.js";
import { Call } from "../functions/call.js";
import { memberOf, type NamedValue } from "../members.js";
import type { CallNode } from "../syntax/tree.js";
import { entriesOf } from "../to-text.js";
import { INT, LONG } from "../types.js";
import { atom, castSql, listed } from "../value.js";
import { valueOf } from "./expressions.js";
import type { Names, Rows } from "./names.js";

export function generatedRows({ name, operands }: CallNode, names: Names): Rows {
  const call = new Call(
    `the function ${name}`,
    operands.map((operand) => valueOf(operand, names)),
  );
  if (call.has(name === "range" ? 3 : 1) || !call.has(0)) call.refuseCount();
  if (name === "range") {
    const bounds = listed(call.operands.map((_, place) => call.as(place, LONG)));
    return { sql: `SELECT unnest(range(${bounds}))`, columns: [{ name: "id", type: LONG }] };
  }
  const { type } = call.any(0);
  const list = type.kind === "map" ? entriesOf(call.any(0), type).list : call.list(0);
  const alias = names.translation.alias();
  const element = atom(
    `${alias}.element`,
    present(list.type.kind === "list" ? list.type.element : undefined),
  );
  const isInline = name.startsWith("inline");
  if (isInline && (type.kind === "map" || element.type.kind !== "struct")) call.refuseTypes();
  const members =
    element.type.kind === "struct" && (isInline || type.kind === "map") ? element.type.fields : undefined;
  const columns: NamedValue[] = [
    ...(name.startsWith("pos") ? [{ name: "pos", value: atom(castSql(`${alias}.place`, INT), INT) }] : []),
    ...(members?.map((member, place) => ({ name: member.name, value: memberOf(element, place) })) ?? [
      { name: "col", value: element },
    ]),
  ];
  const unnested = `SELECT unnest(${list.sql}) AS element, unnest(range(len(${list.sql}))) AS place`;
  return {
    sql: `SELECT ${listed(columns.map(({ value }) => value))} FROM (${unnested}) ${alias}`,
    columns: columns.map((column) => ({ name: column.name, type: column.value.type })),
  };
}
