import { type InvalidInputError, invalidOption } from "../errors.js";
import { DURATION_EXAMPLES, durationMsOf } from "../util/durations.js";

export type Properties = ReadonlyMap<string, string>;

export function invalidProperty(key: string, value: string, expected: string): InvalidInputError {
  return invalidOption(`The table property ${key} is "${value}", but must be ${expected}`);
}

export function booleanProperty(properties: Properties, key: string, fallback: boolean): boolean {
  const value = properties.get(key);
  if (value === undefined) return fallback;
  if (!/^(true|false)$/i.test(value)) throw invalidProperty(key, value, "true or false");
  return value.toLowerCase() === "true";
}

export function integerProperty(properties: Properties, key: string, fallback: number, minimum = 0): number {
  const value = properties.get(key);
  if (value === undefined) return fallback;
  if (!/^-?\d+$/.test(value) || Number(value) < minimum) {
    throw invalidProperty(key, value, `a whole number from ${minimum}`);
  }
  return Number(value);
}

export function durationProperty(properties: Properties, key: string, fallback: string): number {
  const value = properties.get(key) ?? fallback;
  const ms = durationMsOf(value);
  if (ms === undefined) throw invalidProperty(key, value, `a duration such as ${DURATION_EXAMPLES}`);
  return ms;
}

export function choiceProperty<T extends string>(
  properties: Properties,
  key: string,
  choices: readonly T[],
  fallback: T,
): T {
  const value = properties.get(key) ?? fallback;
  const choice = choices.find((candidate) => candidate === value.toLowerCase());
  if (choice === undefined) throw invalidProperty(key, value, `one of ${choices.join(", ")}`);
  return choice;
}

export const MASTER_KEY_ID = "encryption.key-id";

/** Whether a user who sets it expects the table to be encrypted. */
export function asksForEncryption(key: string): boolean {
  return /^(write\W+)?encryption[\W_].*key/i.test(key);
}
