import { foldName } from "../../../table/schema.js";
import type { Cursor } from "../../cursor.js";
import { readTableName } from "../../table-names.js";
import { render } from "../../tokens.js";
import { checkDepth, refuse } from "../refusal.js";
import { ExpressionParser } from "./expression-parser.js";
import { primary, windowOf } from "./primaries.js";
import {
  type Alias,
  GENERATOR,
  isGenerator,
  type JoinKind,
  plainQuery,
  type Query,
  type QueryBody,
  type Relation,
  type Select,
  selectAll,
  type SelectItem,
  type SparkExpression,
  type SparkQuery,
  type SortKey,
} from "./tree.js";

const ENDS_ITEM =
  /^(FROM|WHERE|GROUP|HAVING|WINDOW|QUALIFY|ORDER|SORT|CLUSTER|DISTRIBUTE|LIMIT|OFFSET|UNION|EXCEPT|MINUS|INTERSECT|LATERAL|RETURNING)$/i;
const ENDS_RELATION =
  /^(JOIN|INNER|LEFT|RIGHT|FULL|CROSS|NATURAL|ANTI|SEMI|ON|USING|TABLESAMPLE|PIVOT|UNPIVOT|SELECT)$/i;
const REFUSED = [
  "TABLESAMPLE",
  "PIVOT",
  "UNPIVOT",
  "QUALIFY",
  "GROUPING SETS",
  "WITH ROLLUP",
  "WITH CUBE",
  "| >",
];

const JOINS: Readonly<Record<string, JoinKind>> = {
  ...{
    JOIN: "INNER",
    "INNER JOIN": "INNER",
    "CROSS JOIN": "INNER",
    "LEFT JOIN": "LEFT",
    "LEFT OUTER JOIN": "LEFT",
  },
  ...{ "RIGHT JOIN": "RIGHT", "RIGHT OUTER JOIN": "RIGHT", "FULL JOIN": "FULL", "FULL OUTER JOIN": "FULL" },
  ...{ "SEMI JOIN": "SEMI", "LEFT SEMI JOIN": "SEMI", "ANTI JOIN": "ANTI", "LEFT ANTI JOIN": "ANTI" },
};
const NO_ALIAS: Alias = { name: undefined, columns: [] };

class QueryParser extends ExpressionParser {
  /** The folded names that WITH has given so far, where the cursor is. */
  #named: readonly string[] = [];

  query(): Query {
    const { cursor } = this;
    const outer = this.#named;
    if (cursor.sees("WITH RECURSIVE")) refuse("WITH RECURSIVE");
    const named = cursor.accept("WITH") ? cursor.list(() => this.#namedQuery()) : [];
    const inner = this.#setOperation(["UNION", "EXCEPT", "MINUS"], () =>
      this.#setOperation(["INTERSECT"], () => this.#primaryQuery()),
    );
    const keys = (by: string): SortKey[] => (cursor.accept(by) ? this.sortKeys() : []);
    const [ordered, clustered] = [keys("ORDER BY"), keys("CLUSTER BY")];
    const isPlaced = keys("DISTRIBUTE BY").length + clustered.length > 0 || cursor.sees("SORT BY");
    // They sort within each of Spark's tasks, of which there may be just one.
    const orderBy = [...keys("SORT BY"), ...clustered, ...ordered];
    const limit = cursor.accept("LIMIT") && !cursor.accept("ALL") ? this.expression() : undefined;
    const offset = cursor.accept("OFFSET") ? this.expression() : undefined;
    if (isPlaced && (limit ?? offset)) refuse("SORT BY, CLUSTER BY or DISTRIBUTE BY with LIMIT or OFFSET");
    this.#refuseClauses();
    this.#named = outer;
    const isBare = inner.named.length + inner.orderBy.length === 0 && !inner.limit && !inner.offset;
    if (named.length + orderBy.length === 0 && !limit && !offset) return inner;
    const body = isBare ? inner.body : selectAll({ kind: "query", query: inner, alias: NO_ALIAS });
    return { named, body, orderBy, limit, offset };
  }

  #refuseClauses(): void {
    const clause = REFUSED.find((phrase) => this.cursor.sees(phrase));
    if (clause === "QUALIFY") refuse(clause, " Compute the window in a subquery, and filter it with WHERE");
    if (clause) refuse(clause.replace("| >", "|>"));
  }

  #names(): string[] {
    const { cursor } = this;
    return cursor.sees("(") ? cursor.bracketed(() => cursor.list(() => cursor.name("a column"))) : [];
  }

  #namedQuery(): Query["named"][number] {
    const [name, columns] = [this.cursor.name("a name"), this.#names()];
    this.cursor.accept("AS");
    const query = this.subquery();
    this.#named = [...this.#named, foldName(name)];
    return { name, columns, query };
  }

  #setOperation(words: readonly string[], read: () => Query): Query {
    const { cursor } = this;
    let query = read();
    let united: Query[] | undefined;
    for (let word, length = 0; (word = cursor.acceptAny(...words));) {
      const operator =
        word.replace("MINUS", "EXCEPT") + (cursor.acceptAny("ALL", "DISTINCT") === "ALL" ? " ALL" : "");
      if (united && operator === "UNION ALL") {
        united.push(read());
        continue;
      }
      checkDepth(++length);
      const sides = [query, read()];
      united = operator === "UNION ALL" ? sides : undefined;
      query = plainQuery({ kind: "set", operator, sides });
    }
    return query;
  }

  #primaryQuery(): Query {
    const { cursor } = this;
    if (cursor.sees("(")) return this.subquery();
    if (cursor.accept("TABLE")) return plainQuery(selectAll(this.#table()));
    if (!cursor.sees("VALUES")) return plainQuery(this.#select());
    const query = plainQuery(this.#values());
    const alias = this.#alias();
    return alias.name === undefined ? query : plainQuery(selectAll({ kind: "query", query, alias }));
  }

  #values(): QueryBody {
    this.cursor.expect("VALUES");
    const rows = this.expressions().map((node) =>
      node.kind === "function" && node.name === "struct" ? node.operands : [node],
    );
    return { kind: "values", rows };
  }

  #seesAlias(...ends: RegExp[]): boolean {
    const { kind, text = "" } = this.cursor.peek() ?? {};
    return kind === "name" || (kind === "word" && !ends.some((end) => end.test(text)));
  }

  #item(): SelectItem {
    const { cursor } = this;
    const start = cursor.position;
    const node = this.expression();
    const text = render(cursor.tokensFrom(start));
    if (!cursor.accept("AS") && !this.#seesAlias(ENDS_ITEM)) return { node, aliases: [], text };
    return { node, aliases: cursor.sees("(") ? this.#names() : [cursor.name("an alias")], text };
  }

  #select(): Select {
    const { cursor } = this;
    let from = cursor.accept("FROM") ? this.#relations() : undefined;
    if (from && !cursor.sees("SELECT")) return selectAll(from);
    cursor.expect("SELECT");
    const isDistinct = cursor.acceptAny("DISTINCT", "ALL") === "DISTINCT";
    const items = cursor.list(() => this.#item());
    from ??= cursor.accept("FROM") ? this.#relations() : undefined;
    const where = cursor.accept("WHERE") ? this.expression() : undefined;
    const groupBy = cursor.accept("GROUP BY") ? this.#groupBy() : undefined;
    this.#refuseClauses();
    const having = cursor.accept("HAVING") ? this.expression() : undefined;
    const window = (): Select["windows"][number] => {
      const name = cursor.name("a window's name");
      cursor.expect("AS");
      return { name, window: windowOf(this) };
    };
    const windows = cursor.accept("WINDOW") ? cursor.list(window) : [];
    return { kind: "select", isDistinct, items, from, where, groupBy, having, windows };
  }

  #groupBy(): Select["groupBy"] {
    this.#refuseClauses();
    return this.cursor.accept("ALL") ? "all" : this.expressions();
  }

  #relations(): Relation {
    const { cursor } = this;
    let left = this.#joined(this.#relation());
    // In Spark, a comma binds as tightly as JOIN.
    for (let length = 0; cursor.accept(","); length++) {
      checkDepth(length);
      const isLateral = cursor.accept("LATERAL");
      left = this.#joined({ kind: "join", how: "INNER", left, right: this.#relation(), isLateral });
    }
    for (let length = 0; cursor.accept("LATERAL VIEW"); length++) {
      checkDepth(length);
      const isOuter = cursor.accept("OUTER");
      const call = primary(this);
      const called = call.kind === "function" ? call.name : "without a function";
      if (!isGenerator(call)) refuse(`LATERAL VIEW ${called}`);
      const name = cursor.sees("AS") || !this.#seesAlias(ENDS_ITEM) ? undefined : cursor.name("an alias");
      const hasColumns = cursor.accept("AS") || this.#seesAlias(ENDS_ITEM);
      const columns = hasColumns ? cursor.list(() => cursor.name("a column")) : [];
      left = { kind: "generator", input: left, call, isOuter, alias: { name, columns } };
    }
    return left;
  }

  #joined(first: Relation): Relation {
    const { cursor } = this;
    for (let left = first, length = 0; ; length++) {
      checkDepth(length);
      this.#refuseClauses();
      const isNatural = cursor.accept("NATURAL");
      const how = JOINS[cursor.acceptAny(...Object.keys(JOINS)) ?? ""];
      if (!how && isNatural) throw cursor.unexpected("JOIN");
      if (!how) return left;
      const isLateral = cursor.accept("LATERAL");
      const right = this.#relation();
      const on = !isNatural && cursor.accept("ON") ? this.expression() : undefined;
      const using = isNatural ? "natural" : !on && cursor.accept("USING") ? this.#names() : undefined;
      left = { kind: "join", how, left, right, isLateral, on, using };
    }
  }

  /** Past any further brackets, what follows their end tells a query from a join that starts with one. */
  #seesSubquery(): boolean {
    const { cursor } = this;
    if (this.seesQuery(1) || cursor.sees("( FROM")) return true;
    if (!cursor.sees("( (")) return false;
    let place = 2;
    for (let depth = 1, token; depth > 0 && (token = cursor.peek(place)); place++)
      if (token.kind === "symbol") depth += Number(token.text === "(") - Number(token.text === ")");
    return /^(UNION|EXCEPT|MINUS|INTERSECT|ORDER|LIMIT|\))$/i.test(cursor.peek(place)?.text ?? "");
  }

  #relation(): Relation {
    const { cursor } = this;
    if (cursor.sees("VALUES"))
      return { kind: "query", query: plainQuery(this.#values()), alias: this.#alias() };
    if (cursor.sees("(")) {
      if (this.#seesSubquery()) return { kind: "query", query: this.subquery(), alias: this.#alias() };
      const inner = cursor.bracketed(() => this.nested(() => this.#joined(this.#relation())));
      const alias = this.#alias();
      return alias.name === undefined ? inner : { kind: "query", query: plainQuery(selectAll(inner)), alias };
    }
    const isCall = GENERATOR.test(foldName(cursor.peek()?.text ?? "")) && cursor.peek(1)?.text === "(";
    const call = isCall ? primary(this) : undefined;
    if (call && isGenerator(call))
      return { kind: "generator", input: undefined, call, isOuter: false, alias: this.#alias() };
    return this.#table();
  }

  #table(): Relation {
    const { name, alias } = readTableName(this.cursor);
    if (this.cursor.sees("(")) refuse(`the table function ${name}`);
    if (!this.#named.includes(foldName(name))) this.outline.tables.add(name);
    const given = this.#alias();
    return { kind: "table", name, alias: { ...given, name: given.name ?? alias } };
  }

  #alias(): Alias {
    const { cursor } = this;
    if (!cursor.accept("AS") && !this.#seesAlias(ENDS_ITEM, ENDS_RELATION)) return NO_ALIAS;
    return { name: cursor.name("an alias"), columns: this.#names() };
  }
}

export function parseExpression(cursor: Cursor): SparkExpression {
  const parser = new QueryParser(cursor);
  const node = parser.expression();
  return { node, tables: [...parser.outline.tables], outline: parser.outline.sql(node) };
}

export function parseQuery(cursor: Cursor): SparkQuery {
  const parser = new QueryParser(cursor);
  const query = parser.query();
  return { query, tables: [...parser.outline.tables], outline: parser.outline.sql() };
}
