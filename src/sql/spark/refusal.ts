import { InvalidInputError, UnsupportedFeatureError } from "../../errors.js";

const MAX_DEPTH = 64;

/** Names a construct that we do not translate. */
export function refuse(construct: string, hint = ""): never {
  throw new UnsupportedFeatureError(
    `lakemerge cannot evaluate ${construct} as Spark does${hint && `.${hint}`}`,
  );
}

/** For what Spark refuses too. */
export function invalid(message: string): never {
  throw new InvalidInputError("INVALID_STATEMENT", message);
}

export function checkDepth(depth: number): void {
  if (depth > MAX_DEPTH)
    throw new InvalidInputError("LIMIT_EXCEEDED", `Spark SQL is nested more than ${MAX_DEPTH} deep`);
}
