import { InvalidInputError, invalidOption } from "../errors.js";
import type { Namespace } from "./catalog.js";
import { printName } from "./table-names.js";

export function namespaceNotFound(catalog: string, namespace: Namespace): InvalidInputError {
  return new InvalidInputError(
    "NAMESPACE_NOT_FOUND",
    `There is no namespace ${printName([catalog, ...namespace])}`,
  );
}

export function badCatalog(catalog: string, reason: string): InvalidInputError {
  return invalidOption(`The catalog "${catalog}" ${reason}`);
}
