import { InvalidInputError } from "../../errors.js";
import { storageLocation } from "../../storage/locations.js";
import type { Storage } from "../../storage/storage.js";

async function holds(storage: Storage, folder: string, pattern: RegExp): Promise<boolean> {
  const until = (name: string): boolean => pattern.test(name);
  // A catalog may give leave to its folders only once there is a table.
  return (await storage.list(storageLocation(folder), { until }).catch(() => [])).some(until);
}

/** A table that was renamed or dropped leaves its metadata in the folder of its former name. */
export function holdsMetadata(storage: Storage, uri: string): Promise<boolean> {
  return holds(storage, `${uri}/metadata`, /\.metadata\.json/);
}

/**
 * A catalog's table in a folder table's place would lock that one out. With `isChosen`, any table's metadata counts,
 * since whoever names such a folder means to take its table over, and would get an empty one.
 */
export async function refuseOccupied(storage: Storage, uri: string, isChosen: boolean): Promise<void> {
  if (
    (await (isChosen ? holdsMetadata(storage, uri) : holds(storage, `${uri}/metadata`, /^v\d+\..*json/))) ||
    (await holds(storage, `${uri}/_delta_log`, /^\d/))
  ) {
    throw new InvalidInputError(
      "TABLE_EXISTS",
      `There is a table at ${uri} already. Give the new one another location`,
    );
  }
}
