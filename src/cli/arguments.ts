import { parseArgs } from "node:util";
import type { Rule, Rules } from "../api/option-rules.js";
import { type Call, OPTION_RULES, type OptionsOf } from "../api/options.js";
import { present } from "../errors.js";
import { suggestion } from "../util/suggestion.js";
import { UsageError } from "./failures.js";

/** How an option is spelled on the command line. What it accepts is in the library's rule for it. */
export interface Flag {
  /** What the help calls the flag's value. A flag without one is a switch. `COLUMNS` is a list of names. */
  readonly value?: string;
  readonly help: string;
  readonly short?: string;
  readonly repeats?: boolean;
  /** By default the flag's name in camel case, without "no-". False if the command reads the flag itself. */
  readonly option?: string | false;
  /** The one call that it is for, where others have an option of the same name. */
  readonly call?: Call;
  /** A flag that cannot be given with this one. Without it, the one that is declared later sets their option. */
  readonly excludes?: string;
  /** For a value with a syntax of its own. */
  readonly read?: (args: Arguments, name: string) => unknown;
}

export type Flags = Readonly<Record<string, Flag>>;

export function optionOf(name: string, { option }: Flag): string | false {
  return option ?? name.replace(/^no-/, "").replace(/-(.)/g, (_, letter: string) => letter.toUpperCase());
}

/** Splits on commas outside parentheses and quoted names. */
function splitList(text: string): string[] {
  const items: string[] = [];
  let item = "";
  let depth = 0;
  for (const [piece] of text.matchAll(/"[^"]*"|`[^`]*`|./gsu)) {
    if (piece === "(") depth++;
    if (piece === ")") depth--;
    if (piece === "," && depth === 0) {
      items.push(item);
      item = "";
    } else {
      item += piece;
    }
  }
  return [...items, item].map((entry) => entry.trim());
}

/** One command's operands and flags. Every reader throws a `UsageError` that names the flag at fault. */
export class Arguments {
  readonly #operands: string[] = [];
  readonly #values = new Map<string, string[]>();

  constructor(
    words: readonly string[],
    private readonly flags: Flags,
  ) {
    const options = Object.fromEntries(
      Object.entries(flags).map(([name, { value, short }]) => [
        name,
        { type: value ? ("string" as const) : ("boolean" as const), ...(short && { short }) },
      ]),
    );
    // Not strict: that would refuse `--param -5`, and could not suggest a flag.
    for (const token of parseArgs({ args: [...words], options, strict: false, tokens: true }).tokens) {
      if (token.kind === "positional") this.#operands.push(token.value);
      if (token.kind !== "option") continue;
      const { name, rawName, value, inlineValue } = token;
      const flag = Object.hasOwn(flags, name) ? flags[name] : undefined;
      if (!flag) {
        const known = Object.keys(flags).map((other) => `--${other}`);
        throw new UsageError(`There is no flag ${rawName}.${suggestion(rawName, known)}`);
      }
      if (!flag.value && value !== undefined) throw new UsageError(`--${name} takes no value.`);
      // A forgotten value must not swallow the next flag, which may be --dry-run.
      if (flag.value && (value === undefined || (!inlineValue && value.startsWith("--")))) {
        throw new UsageError(`--${name} needs a value: ${flag.value}.`);
      }
      if (flag.value && !flag.repeats && this.has(name)) throw new UsageError(`--${name} is given twice.`);
      this.#values.set(name, [...this.all(name), value ?? ""]);
    }
  }

  expectOperands(names: readonly string[]): void {
    const missing = names[this.#operands.length];
    if (missing?.startsWith("[") === false) throw new UsageError(`${missing} is missing.`);
    const extra = this.#operands[names.length];
    if (extra !== undefined) {
      throw new UsageError(
        `"${extra}" is one argument too many. Quote SQL and globs, so that the shell keeps them whole.`,
      );
    }
  }

  operand(index: number): string {
    return present(this.#operands[index]);
  }

  /** One that the help shows in brackets. */
  optionalOperand(index: number): string | undefined {
    return this.#operands[index];
  }

  has(name: string): boolean {
    return this.#values.has(name);
  }

  all(name: string): readonly string[] {
    return this.#values.get(name) ?? [];
  }

  text(name: string): string | undefined {
    return this.all(name)[0];
  }

  required(name: string): string {
    const text = this.text(name);
    if (text === undefined) throw new UsageError(`--${name} is missing.`);
    return text;
  }

  /** The options of a call of the library, as far as the flags give them. */
  options<C extends Call>(call: C, flags = this.flags): OptionsOf<C> {
    const rules: Rules = OPTION_RULES[call];
    const options: Record<string, unknown> = {};
    for (const [name, flag] of Object.entries(flags)) {
      const option = optionOf(name, flag);
      const rule = option && rules[option];
      if (!rule || (flag.call ?? call) !== call) continue;
      if (rule.required) this.required(name);
      if (!this.has(name)) continue;
      if (flag.excludes && this.has(flag.excludes))
        throw new UsageError(`--${flag.excludes} and --${name} cannot be used together.`);
      options[option] = flag.read ? flag.read(this, name) : this.#read(name, flag, rule);
    }
    return options as OptionsOf<C>;
  }

  #read(name: string, { value, repeats }: Flag, { choices, minimum, schema }: Rule): unknown {
    if (value === undefined) return !name.startsWith("no-");
    if (value === "COLUMNS") return this.columns(name);
    if (repeats) return value.includes("=") ? this.pairs(name) : this.all(name);
    if (choices) return this.choice(name, choices);
    if (minimum !== undefined) return this.#integer(name, minimum);
    return schema.type === "number" ? this.#share(name) : this.text(name);
  }

  choice(name: string, choices: readonly string[]): string {
    const text = this.required(name);
    if (choices.includes(text)) return text;
    throw new UsageError(`--${name} must be ${choices.join(" or ")}, not "${text}".`);
  }

  #integer(name: string, minimum: number): number {
    const text = this.required(name);
    const value = Number(text);
    if (!/^\d+$/.test(text) || !Number.isSafeInteger(value) || value < minimum) {
      throw new UsageError(`--${name} must be a whole number of at least ${minimum}, not "${text}".`);
    }
    return value;
  }

  #share(name: string): number {
    const text = this.required(name);
    if (!/^(0?\.\d+|0\.?|1(\.0*)?)$/.test(text))
      throw new UsageError(`--${name} must be a number from 0 to 1, not "${text}".`);
    return Number(text);
  }

  list(name: string): string[] {
    const items = this.all(name).flatMap(splitList);
    if (items.includes("")) throw new UsageError(`--${name} has an empty item.`);
    return items;
  }

  /** A list of column names. One that holds a comma is written in double quotes. */
  columns(name: string): string[] {
    return this.list(name).map((item) => /^"(.*)"$/s.exec(item)?.[1]?.replaceAll('""', '"') ?? item);
  }

  /** `NAME=VALUE` pairs. The value may hold further equals signs. */
  pairs(name: string, items = this.all(name)): Record<string, string> {
    const pairs = new Map<string, string>();
    for (const text of items) {
      const at = text.indexOf("=");
      if (at < 1) throw new UsageError(`--${name} must have the form NAME=VALUE, not "${text}".`);
      const key = text.slice(0, at);
      if (pairs.has(key)) throw new UsageError(`--${name} sets "${key}" twice.`);
      pairs.set(key, text.slice(at + 1));
    }
    return Object.fromEntries(pairs);
  }
}
