// What a vacuum has left that may still hold deleted values, and what removes it.
import type { Expiry, Inventory, OldMetadata } from "../table/expiry.js";
import { locationsOf, type Sweep } from "./sweep.js";
import type { Leftover } from "./types.js";

const SHOWN_NAMES = 5;
export const WITHOUT_RETENTION = 'retain "0" (--retain 0) expires them';
export const WHEN_AGED =
  'vacuum again once they are older than retain and orphanGrace, or stop all writers and set both to "0" (--retain 0 --orphan-grace 0)';

interface Findings {
  readonly deletedRows: number;
  readonly stray: readonly string[];
  readonly remnants: readonly string[];
  readonly expiry: Expiry;
  readonly inventory: Inventory;
  readonly old: OldMetadata;
  readonly files: Sweep;
}

function leftover(
  kind: Leftover["kind"],
  count: number,
  what: string,
  names: readonly string[] = [],
): Leftover[] {
  const shown =
    names.length > 0
      ? `: ${names.slice(0, SHOWN_NAMES).join(", ")}${names.length > SHOWN_NAMES ? ", …" : ""}`
      : "";
  return count > 0 ? [{ kind, count, message: `${count} ${what}${shown}` }] : [];
}

export function leftoversOf({
  deletedRows,
  stray,
  remnants,
  expiry,
  inventory,
  old,
  files: swept,
}: Findings): Leftover[] {
  const { young, unknown, shared, neighbours, outside } = swept;
  return [
    ...leftover(
      "deletedRows",
      deletedRows,
      "deleted row(s) are still in live files; compact with purge (--purge), and vacuum again",
    ),
    ...leftover(
      "strayValues",
      stray.length,
      "live file(s) may hold values of a dropped column, or of other files' rows; compact with purge (--purge), and vacuum again",
      stray,
    ),
    ...leftover(
      "remnants",
      remnants.length,
      "metadata or delete file(s) may hold values of removed rows; compact with purge (--purge), and vacuum again",
      remnants,
    ),
    ...leftover("versions", expiry.keptVersions, `earlier version(s) are kept; ${WITHOUT_RETENTION}`),
    ...leftover(
      "refs",
      expiry.refs.length,
      "branch(es) or tag(s) keep their files until they are dropped (alter --drop-branch, --drop-tag)",
      expiry.refs,
    ),
    ...leftover(
      "sideFiles",
      inventory.sideFiles.length,
      "change, delete or statistics file(s) are kept",
      inventory.sideFiles,
    ),
    ...leftover(
      "logFiles",
      old.waiting.length,
      `log file(s) of expired versions hold minimum and maximum values; ${WHEN_AGED}`,
    ),
    ...old.held.flatMap(({ files, reason }) =>
      leftover(
        "heldLogFiles",
        files.length,
        `log file(s) may hold deleted values; ${reason}`,
        locationsOf(files),
      ),
    ),
    ...leftover("youngFiles", young.length, `file(s) belong to no version; ${WHEN_AGED}`),
    ...leftover(
      "outsideFiles",
      outside.length,
      "expired file(s) lie outside the table, and were left",
      outside,
    ),
    ...leftover(
      "sharedFolder",
      Number(old.isShared),
      "other table has files in this folder, so no orphan was deleted",
    ),
    ...leftover(
      "sharedFolder",
      shared.length,
      `file(s) that this table no longer needs were left, since ${neighbours.join(" or ") || "a table in a subfolder"} may refer to them`,
      locationsOf(shared),
    ),
    ...leftover(
      "unknownFiles",
      old.isShared ? 0 : unknown.length,
      "Parquet file(s) belong to no version, and were left since they may not be this table's",
      locationsOf(unknown),
    ),
  ];
}

export function leftToCatalog(reason: string): Leftover {
  const message = `The table's files are left for its catalog to delete, since ${reason}`;
  return { kind: "catalogFiles", count: 1, message };
}
