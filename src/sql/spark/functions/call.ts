import { cast } from "../casts.js";
import { refuse } from "../refusal.js";
import * as types from "../types.js";
import type { Value } from "../value.js";

export type Rule = (call: Call) => Value;
export type Rules = Readonly<Record<string, Rule>>;

/** An argument such as `x -> x + 1`, which can be translated only once its parameters have types. */
export interface Lambda {
  readonly arity: number;
  /** Gives the DuckDB lambda. `adapt` may change the parameters before the body sees them, and `finish` the body. */
  translate(
    parameters: readonly types.SparkType[],
    adapt?: (parameters: Value[]) => Value[],
    finish?: (body: Value, ...parameters: Value[]) => Value,
  ): { readonly sql: string; readonly body: Value };
}

/** One use of a function or operator. Its rule takes the operands as the types it needs, or refuses them. */
export class Call {
  constructor(
    /** For messages, such as `the function trim`. */
    readonly construct: string,
    readonly operands: readonly Value[],
    /** They follow the other operands. */
    readonly lambdas: readonly Lambda[] = [],
  ) {}

  refuse(detail: string): never {
    return refuse(`${this.construct} ${detail}`);
  }

  refuseTypes(): never {
    return this.refuse(`on ${this.operands.map(({ type }) => types.typeName(type)).join(" and ")}`);
  }

  refuseCount(): never {
    return this.refuse(`with ${this.operands.length} argument${this.operands.length === 1 ? "" : "s"}`);
  }

  any(index: number): Value {
    return this.operands[index] ?? this.refuseCount();
  }

  has(index: number): boolean {
    return index < this.operands.length;
  }

  boolean(index: number): Value {
    return this.#as(index, types.BOOLEAN, ({ kind }) => kind === "boolean");
  }

  string(index: number): Value {
    return this.#as(index, types.STRING, (type) => type.kind !== "binary" && types.isAtomic(type));
  }

  binary(index: number): Value {
    return this.#as(index, types.BINARY, ({ kind }) => kind === "string" || kind === "binary");
  }

  /** For the functions that take any number or text, and cast it. */
  as(index: number, type: types.SparkType): Value {
    return this.#as(index, type, (given) => types.isNumeric(given) || given.kind === "string");
  }

  int(index: number): Value {
    return this.as(index, types.INT);
  }

  double(index: number): Value {
    return this.as(index, types.DOUBLE);
  }

  /** For those that cast nothing. */
  exactInt(index: number): Value {
    return this.#as(index, types.INT, (type) => type.kind !== "long" && types.isIntegral(type));
  }

  number(index: number): Value {
    const value = this.any(index);
    return types.isNumeric(value.type) ? value : this.double(index);
  }

  list(index: number): Value & { readonly type: types.ListType } {
    const { type } = this.any(index);
    return type.kind === "list" ? { ...this.any(index), type } : this.refuseTypes();
  }

  map(index: number): Value & { readonly type: types.MapType } {
    const { type } = this.any(index);
    return type.kind === "map" ? { ...this.any(index), type } : this.refuseTypes();
  }

  lambda(index: number, ...arities: number[]): Lambda {
    const lambda = this.lambdas[index];
    return lambda && arities.includes(lambda.arity)
      ? lambda
      : this.refuse(`without a lambda of ${arities.join(" or ")} parameter(s)`);
  }

  /** False if it is left out. */
  flag(index: number): boolean {
    const { literal = this.refuse(`without TRUE or FALSE as argument ${index + 1}`) } = this.operands[
      index
    ] ?? { literal: false };
    return typeof literal === "boolean" ? literal : this.refuseTypes();
  }

  moment(index: number, as: types.SparkType): Value {
    return this.#as(index, as, (type) => type.kind === "string" || types.isMoment(type));
  }

  stringLiteral(index: number): string {
    const { literal } = this.any(index);
    return typeof literal === "string"
      ? literal
      : this.refuse(`without a string literal as argument ${index + 1}`);
  }

  intLiteral(index: number): number {
    const { literal } = this.any(index);
    return typeof literal === "bigint"
      ? Number(literal)
      : this.refuse(`without an integer literal as argument ${index + 1}`);
  }

  #as(index: number, type: types.SparkType, accepts: (type: types.SparkType) => boolean): Value {
    const value = this.any(index);
    return value.type.kind === "void" || accepts(value.type) ? cast(value, type) : this.refuseTypes();
  }
}

/** A function's rule, for up to `most` arguments. Too few are noticed when the rule asks for one. */
export function upTo(most: number, rule: Rule): Rule {
  return (call) => (call.has(most) ? call.refuseCount() : rule(call));
}
