import type { EngineColumn } from "../duckdb/session.js";
import { descendants, operandsOf, type SyntaxNode } from "../duckdb/syntax.js";
import { exactPrimitive } from "../duckdb/types.js";
import type { StatementRow } from "../sql/spark/translate.js";
import {
  type Field,
  findNamed,
  foldName,
  type Leaf,
  leavesOf,
  type PrimitiveType,
  type Schema,
} from "../table/schema.js";

interface Relation<Column> {
  readonly alias: string;
  readonly columns: readonly Column[];
}

/** The column that the names start with, after the relation's alias or without it, and the names that follow. */
function lookUp<Column extends { readonly name: string }>(
  relation: Relation<Column> | undefined,
  [first = "", second, ...rest]: readonly string[],
  isQualified: boolean,
): { column: Column; fields: string[] } | undefined {
  if (!relation || (isQualified && (second === undefined || foldName(first) !== foldName(relation.alias))))
    return undefined;
  const column = findNamed(relation.columns, isQualified ? (second ?? "") : first);
  return column && { column, fields: isQualified || second === undefined ? rest : [second, ...rest] };
}

/** The relations that an expression sees. It only informs planning: DuckDB binds the names, and reports the errors. */
export class Scope {
  readonly #leaves: readonly Leaf[];

  constructor(
    readonly target: Relation<Field> | undefined,
    readonly source: Relation<EngineColumn> | undefined,
    /** The target's columns that the statement itself adds. */
    private readonly added: Schema = [],
    /** Those whose bare names mean the target's, although the source has them too. */
    private readonly preferred: Schema = [],
  ) {
    // What files say of a lineage column leaves out the values that rows inherit.
    this.#leaves = leavesOf(target?.columns ?? []).filter(({ field }) => !field.inherits);
  }

  /** As Spark's expressions see them. A source holds a variant as text, so the target's column says what it is. */
  get rows(): StatementRow[] {
    const { target, source, added } = this;
    const typed = (column: EngineColumn): EngineColumn | Field => {
      const field = findNamed(target?.columns ?? [], column.name);
      return field?.storedAs === "variant" && exactPrimitive(column.type)?.kind === "string"
        ? { ...field, name: column.name }
        : column;
    };
    const yielding = added.filter(({ name }) => source && findNamed(source.columns, name));
    return [
      ...(target ? [{ ...target, yielding }] : []),
      ...(source ? [{ alias: source.alias, columns: source.columns.map(typed) }] : []),
    ];
  }

  get hasPaddedText(): boolean {
    return this.#leaves.some(({ field }) => field.textLength?.isPadded);
  }

  /** The field of the target that the node is, if it is no more than that. */
  leaf(node: SyntaxNode): Leaf | undefined {
    const { target, source } = this.#resolve(node);
    if (!target || source) return undefined;
    let field: Field | undefined = target.column;
    for (const name of target.fields)
      field = field?.type.kind === "struct" ? findNamed(field.type.fields, name) : undefined;
    return this.#leaves.find((leaf) => leaf.field === field);
  }

  /** The column of the source that the node is, if it is no more than that. */
  sourceColumn(node: SyntaxNode): string | undefined {
    const { target, source } = this.#resolve(node);
    return !target && source?.fields.length === 0 ? source.column.name : undefined;
  }

  /** The type of the node, if it is no more than a `leaf` or a `sourceColumn`. */
  primitiveType(node: SyntaxNode): PrimitiveType | undefined {
    const { target, source } = this.#resolve(node);
    return !target && source?.fields.length === 0
      ? exactPrimitive(source.column.type)
      : this.leaf(node)?.type;
  }

  /** The target's columns that the expression may read. */
  targetColumns(node: SyntaxNode): Schema {
    return descendants(node).flatMap((inner) => this.#resolve(inner).target?.column ?? []);
  }

  sourceColumns(node: SyntaxNode): string[] {
    return descendants(node).flatMap((inner) => this.#resolve(inner).source?.column.name ?? []);
  }

  /** Gives an alias to each bare name of an added or a preferred column that both sides have. Returns whether there was one. */
  qualifyShared(node: SyntaxNode, parameters: readonly { name: string }[] = []): boolean {
    if (this.added.length + this.preferred.length === 0 || !this.source || !this.target) return false;
    const { column_names: names, lhs, expr } = node;
    if (names) {
      const { target, source } = this.#resolve(node);
      if (!target || !source || findNamed(parameters, target.column.name)) return false;
      const side = this.added.includes(target.column)
        ? this.source
        : this.preferred.includes(target.column)
          ? this.target
          : undefined;
      if (side) node.column_names = [side.alias, ...names];
      return side !== undefined;
    }
    if (lhs && expr && node.syntax_type === "LAMBDA_KEYWORD") {
      const own = descendants(lhs).flatMap(({ column_names = [] }) => column_names.map((name) => ({ name })));
      return this.qualifyShared(expr, [...parameters, ...own]);
    }
    return operandsOf(node).filter((operand) => this.qualifyShared(operand, parameters)).length > 0;
  }

  /** Whether the node stands for a whole row of either relation. */
  isWholeRow(node: SyntaxNode): boolean {
    const [name, more] = node.column_names ?? [];
    const isAlias = [this.target, this.source].some(
      (relation) => relation && foldName(relation.alias) === foldName(name ?? ""),
    );
    const { target, source } = this.#resolve(node);
    return isAlias && more === undefined && !target && !source;
  }

  #resolve({ column_names: names = [] }: SyntaxNode): {
    target?: { column: Field; fields: string[] };
    source?: { column: EngineColumn; fields: string[] };
  } {
    const qualified = { target: lookUp(this.target, names, true), source: lookUp(this.source, names, true) };
    if (qualified.target ?? qualified.source) return qualified;
    return { target: lookUp(this.target, names, false), source: lookUp(this.source, names, false) };
  }
}
