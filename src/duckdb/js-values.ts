// What a JavaScript object holds, whatever its class.
import type { PrimitiveType } from "../table/schema.js";

/** A value of a type that JavaScript lacks, such as Python's date or decimal. */
export class TypedText {
  constructor(
    readonly text: string,
    readonly type: PrimitiveType,
  ) {}

  get [Symbol.toStringTag](): "TypedText" {
    return "TypedText";
  }
}

const inheritedByPrototype = new WeakMap<object, readonly string[]>();

/** Getters and enumerable data, up the whole chain. Methods are no data. */
function inheritedNames(prototype: object | null): readonly string[] {
  if (prototype === null || prototype === Object.prototype) return [];
  let names = inheritedByPrototype.get(prototype);
  if (!names) {
    const own = Object.entries(Object.getOwnPropertyDescriptors(prototype))
      .filter(([name, property]) =>
        property.get ? name !== "__proto__" : property.enumerable && typeof property.value !== "function",
      )
      .map(([name]) => name);
    names = [...own, ...inheritedNames(Object.getPrototypeOf(prototype) as object | null)];
    inheritedByPrototype.set(prototype, names);
  }
  return names;
}

export function propertyNames(value: object): string[] {
  const inherited = inheritedNames(Object.getPrototypeOf(value) as object | null);
  return inherited.length === 0 ? Object.keys(value) : [...new Set([...Object.keys(value), ...inherited])];
}

export function propertiesOf(value: object): [name: string, value: unknown][] {
  return propertyNames(value).map((name) => [name, (value as Record<string, unknown>)[name]]);
}

/** Undefined if the value is not binary. */
export function bytesIn(value: unknown): Uint8Array | undefined {
  if (value instanceof Uint8Array) return value;
  if (value instanceof DataView) return new Uint8Array(value.buffer, value.byteOffset, value.byteLength);
  return value instanceof ArrayBuffer || value instanceof SharedArrayBuffer
    ? new Uint8Array(value)
    : undefined;
}

/** An array, or a typed array that is not binary. */
export function isList(value: unknown): value is Iterable<unknown> {
  return Array.isArray(value) || (ArrayBuffer.isView(value) && !bytesIn(value));
}

export function isPlainObject(value: unknown): value is Record<string, unknown> {
  return Object.prototype.toString.call(value) === "[object Object]";
}
