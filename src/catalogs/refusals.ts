import { CommitUnknownError, InvalidInputError, invalidOption } from "../errors.js";
import { UnclearWriteError } from "../storage/storage.js";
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

/** For a drop or a rename, which a second try could apply to another table. */
export function asUnknown(error: unknown): never {
  if (!(error instanceof UnclearWriteError)) throw error;
  throw new CommitUnknownError(`The change may or may not have been made. ${error.message}`, {
    cause: error,
  });
}
