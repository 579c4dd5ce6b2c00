// Spark's expressions and queries, as they were written.
import type { SparkType } from "../types.js";
import type { Value } from "../value.js";

export interface SortKey {
  readonly node: Node;
  readonly isDescending: boolean;
  readonly hasNullsFirst: boolean;
}

export interface FrameBound {
  readonly side: "PRECEDING" | "FOLLOWING" | "CURRENT ROW";
  /** Absent for UNBOUNDED. */
  readonly offset?: Node;
}

export interface Window {
  readonly partitionBy: readonly Node[];
  readonly orderBy: readonly SortKey[];
  readonly frame?: { readonly unit: "ROWS" | "RANGE"; readonly bounds: readonly FrameBound[] };
}

/** An operator's name is in upper case, and a function's in lower case. */
export interface CallNode {
  readonly kind: "operator" | "function";
  readonly name: string;
  readonly operands: readonly Node[];
  readonly isDistinct?: boolean;
  readonly ignoresNulls?: boolean;
  readonly filter?: Node;
  /** A window, or its name. */
  readonly over?: Window | string;
}

export interface StarNode {
  readonly kind: "star";
  readonly qualifier: readonly string[];
  readonly except: readonly string[];
}

export type Node =
  | CallNode
  | StarNode
  | { readonly kind: "literal"; readonly value: Value }
  | { readonly kind: "name"; readonly parts: readonly string[] }
  | { readonly kind: "field"; readonly parent: Node; readonly name: string }
  | { readonly kind: "cast"; readonly operand: Node; readonly to: SparkType; readonly isTry: boolean }
  | { readonly kind: "alias"; readonly operand: Node; readonly name: string }
  | { readonly kind: "lambda"; readonly parameters: readonly string[]; readonly body: Node }
  | { readonly kind: "scalar" | "exists"; readonly query: Query }
  | { readonly kind: "in"; readonly subjects: readonly Node[]; readonly query: Query };

export interface SelectItem {
  readonly node: Node;
  /** Several for a generator. */
  readonly aliases: readonly string[];
  readonly text: string;
}

export interface Alias {
  readonly name: string | undefined;
  readonly columns: readonly string[];
}

export type JoinKind = "INNER" | "LEFT" | "RIGHT" | "FULL" | "SEMI" | "ANTI";

export interface Join {
  readonly kind: "join";
  readonly how: JoinKind;
  readonly left: Relation;
  readonly right: Relation;
  readonly isLateral: boolean;
  readonly on?: Node;
  readonly using?: readonly string[] | "natural";
}

export interface Generation {
  readonly kind: "generator";
  /** Absent for one that stands alone in FROM. */
  readonly input: Relation | undefined;
  readonly call: CallNode;
  readonly isOuter: boolean;
  readonly alias: Alias;
}

export type Relation =
  | Join
  | Generation
  /** `name` is as `InputNames` takes it. */
  | { readonly kind: "table"; readonly name: string; readonly alias: Alias }
  | { readonly kind: "query"; readonly query: Query; readonly alias: Alias };

export interface Select {
  readonly kind: "select";
  readonly isDistinct: boolean;
  readonly items: readonly SelectItem[];
  readonly from?: Relation;
  readonly where?: Node;
  readonly groupBy?: readonly Node[] | "all";
  readonly having?: Node;
  readonly windows: readonly { readonly name: string; readonly window: Window }[];
}

export type QueryBody =
  | Select
  | { readonly kind: "values"; readonly rows: readonly (readonly Node[])[] }
  | { readonly kind: "set"; readonly operator: string; readonly sides: readonly Query[] };

export interface Query {
  readonly named: readonly {
    readonly name: string;
    readonly columns: readonly string[];
    readonly query: Query;
  }[];
  readonly body: QueryBody;
  readonly orderBy: readonly SortKey[];
  readonly limit?: Node;
  readonly offset?: Node;
}

/** What must be known of a piece of Spark SQL before it can be translated. */
interface Fragment {
  /** The tables, files and bound names that it reads. */
  readonly tables: readonly string[];
  /** A DuckDB expression that is never run, with the same columns, equalities between columns, and use of the clock. */
  readonly outline: string;
}

export interface SparkExpression extends Fragment {
  readonly node: Node;
}

export interface SparkQuery extends Fragment {
  readonly query: Query;
  /** What its use demands of its columns' names: that they differ, or also that none is made up. */
  readonly names?: "distinct" | "given";
}

export function operator(name: string, ...operands: Node[]): Node {
  return { kind: "operator", name, operands };
}

export function call(name: string, ...operands: Node[]): Node {
  return { kind: "function", name, operands };
}

export function literal(value: Value): Node {
  return { kind: "literal", value };
}

export function plainQuery(body: QueryBody): Query {
  return { named: [], body, orderBy: [] };
}

export function selectAll(from: Relation): Select {
  const node: Node = { kind: "star", qualifier: [], except: [] };
  return { kind: "select", isDistinct: false, items: [{ node, aliases: [], text: "*" }], from, windows: [] };
}

/** The expressions directly in one. Those of a subquery's own query are not among them. */
export function childrenOf(node: Node): readonly Node[] {
  if (node.kind === "field") return [node.parent];
  if (node.kind === "lambda") return [node.body];
  if (node.kind === "in") return node.subjects;
  if ("operand" in node) return [node.operand];
  if (!("operands" in node)) return [];
  const { partitionBy = [], orderBy = [] } = typeof node.over === "object" ? node.over : {};
  return [...node.operands, ...partitionBy, ...orderBy.map((key) => key.node)];
}

export function holds(node: Node, test: (node: Node) => boolean): boolean {
  return test(node) || childrenOf(node).some((child) => holds(child, test));
}

export const GENERATOR = /^((pos)?explode|inline)(_outer)?$|^range$/;

export function isGenerator(node: Node): node is CallNode {
  return node.kind === "function" && GENERATOR.test(node.name);
}

/** The table's name, if the query is no more than `SELECT * FROM` one. */
export function wholeTable({ named, body, limit, offset }: Query): string | undefined {
  if (body.kind !== "select" || body.from?.kind !== "table" || named.length > 0 || limit || offset)
    return undefined;
  const [{ node } = { node: undefined }, more] = body.items;
  const isStar =
    node?.kind === "star" &&
    node.qualifier.length + node.except.length + body.from.alias.columns.length === 0;
  return isStar && !more && !body.isDistinct && !(body.where ?? body.groupBy ?? body.having)
    ? body.from.name
    : undefined;
}
