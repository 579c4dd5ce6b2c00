// What statements leave for later ones: temporary views, USE and SET.
import type { CallScope, NamedInputs } from "../../bind/workspace.js";
import type { Catalogs } from "../../catalogs/catalogs.js";
import { InvalidInputError, UnsupportedFeatureError } from "../../errors.js";
import type { SessionCommand, SessionSettings, WriteCommand } from "../../sql/command.js";
import type { Token } from "../../sql/tokens.js";
import type { Input } from "../../sql/tree.js";
import { foldName } from "../../table/schema.js";
import type { WriteOptions } from "../types/writing.js";

/** One statement, and what its call gives it. */
export interface StatementContext {
  readonly tokens: readonly Token[];
  readonly bound: NamedInputs;
  readonly catalog: string | undefined;
  readonly signal: AbortSignal | undefined;
}

interface View {
  readonly name: string;
  readonly input: Input;
  /** The folded words of its query. */
  readonly words: ReadonlySet<string>;
  /** Those of its call's names that it may use. */
  readonly bound: NamedInputs;
  /** Under which its other names were written. */
  readonly defaults: string;
}

function wordsOf(tokens: readonly Token[]): Set<string> {
  return new Set(
    tokens.flatMap(({ kind, text }) =>
      kind === "symbol" || kind === "number" ? [] : foldName(text).split("."),
    ),
  );
}

function isAmong(name: string, words: ReadonlySet<string>): boolean {
  return foldName(name)
    .split(".")
    .every((part) => words.has(part));
}

function isSameInput(left: Input, right: Input): boolean {
  const contentOf = (input: Input): unknown =>
    input.kind === "rows" ? input.rows : input.kind === "table" ? input.store : JSON.stringify(input);
  return left === right || contentOf(left) === contentOf(right);
}

/** A later statement would find it used up. */
export function refuseOneShot(inputs: NamedInputs, user: string): void {
  const [name] =
    inputs.find(
      ([, input]) => input.kind === "rows" && !Array.isArray(input.rows) && !("numRows" in input.rows),
    ) ?? [];
  if (name !== undefined)
    throw new UnsupportedFeatureError(
      `"${name}" can be read only once, which is not supported in ${user}. Give an array, an Arrow table or a file`,
    );
}

export class SqlSession {
  settings: SessionSettings = {};
  #views = new Map<string, View>();
  #catalog: string | undefined;
  #namespace: readonly string[] | undefined;

  /** For a script, which sees all that is defined so far, and leaves nothing behind. */
  copy(): SqlSession {
    const copy = new SqlSession();
    [copy.#views, copy.#catalog, copy.#namespace] = [new Map(this.#views), this.#catalog, this.#namespace];
    copy.settings = this.settings;
    return copy;
  }

  /** Whether no statement has left anything. */
  get isBlank(): boolean {
    return this.#views.size + Object.keys(this.settings).length === 0 && this.#catalog === undefined;
  }

  get viewNames(): string[] {
    return Array.from(this.#views.values(), ({ name }) => name);
  }

  /** The call's options, under what SET has changed. */
  optionsOf(given: WriteOptions): WriteOptions {
    return { ...given, dynamicPartitions: this.settings.dynamicPartitions ?? given.dynamicPartitions };
  }

  writeOf(command: WriteCommand, context: StatementContext): WriteCommand & { scope: CallScope } {
    const statement = { ...command.statement, userMetadata: this.settings.userMetadata };
    return { ...command, statement, scope: this.scopeOf(context, command.namedQueries) };
  }

  /** The call's names, and the views that the statement may use, with their own. */
  scopeOf(
    { tokens, bound, catalog = this.#catalog, signal }: StatementContext,
    own: NamedInputs = [],
  ): CallScope {
    const namedInputs = [...own, ...bound];
    const words = this.#views.size > 0 ? wordsOf(tokens) : new Set<string>();
    const unused = new Set(this.#views.values());
    for (let view; (view = [...unused].find(({ name }) => isAmong(name, words)));) {
      unused.delete(view);
      if (view.defaults !== this.#defaults(catalog))
        throw new UnsupportedFeatureError(
          `The view "${view.name}" was created under another catalog or namespace. Create it again`,
        );
      for (const word of view.words) words.add(word);
      const isNew = ([name, input]: NamedInputs[number]): boolean =>
        !namedInputs.some(([other, given]) => other === name && isSameInput(input, given));
      namedInputs.push([view.name, view.input], ...view.bound.filter(isNew));
    }
    return {
      namedInputs,
      catalog,
      signal,
      namespace: catalog === this.#catalog ? this.#namespace : undefined,
    };
  }

  apply(
    command: SessionCommand,
    { tokens, bound, catalog = this.#catalog }: StatementContext,
    catalogs: Catalogs,
  ): void {
    if (command.kind === "set") {
      this.settings = { ...this.settings, ...command.settings };
    } else if (command.kind === "use") {
      this.#use(command, catalog, catalogs);
    } else if (command.kind === "dropView") {
      if (!this.#views.delete(foldName(command.name)) && !command.isOptional)
        throw new InvalidInputError("TABLE_NOT_FOUND", `There is no temporary view "${command.name}"`);
    } else if (command.ifExists === "replace" || !this.#views.has(foldName(command.name))) {
      const words = wordsOf(tokens);
      const used = bound.filter(([name]) => isAmong(name, words));
      refuseOneShot(used, "a view");
      const { name, sql, columns } = command;
      this.#views.set(foldName(name), {
        name,
        input: { kind: "query", sql, columns },
        words,
        bound: used,
        defaults: this.#defaults(catalog),
      });
    } else if (command.ifExists === "fail") {
      throw new InvalidInputError("TABLE_EXISTS", `There is a view "${command.name}" already`);
    }
  }

  #defaults(catalog: string | undefined): string {
    return JSON.stringify([
      catalog && foldName(catalog),
      catalog === this.#catalog ? this.#namespace : undefined,
    ]);
  }

  #use(
    { parts, isCatalog }: Extract<SessionCommand, { kind: "use" }>,
    current: string | undefined,
    catalogs: Catalogs,
  ): void {
    const [first = "", ...rest] = parts;
    const namesCatalog = isCatalog || current === undefined || catalogs.has(first);
    const namespace = namesCatalog ? rest : parts;
    this.#catalog = catalogs.nameOf(namesCatalog ? first : current);
    this.#namespace = namespace.length > 0 ? namespace : undefined;
  }
}
