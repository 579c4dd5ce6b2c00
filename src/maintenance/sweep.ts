// Which of the files in a table's folders vacuum may delete.
import { present } from "../errors.js";
import { isOrLiesInScratch } from "../storage/scratch.js";
import type { Storage } from "../storage/storage.js";
import { mapConcurrently } from "../table/collections.js";
import type { Expiry, Inventory, StoredFile } from "../table/expiry.js";

export interface Sweep {
  /** In any order. */
  readonly removable: readonly StoredFile[];
  /** No version refers to them, but a writer may be about to. */
  readonly young: readonly StoredFile[];
  /** Expired, but in none of the table's folders. */
  readonly outside: readonly string[];
}

export interface Folders {
  /** Canonical, the table's location first. */
  readonly roots: readonly string[];
  readonly stored: readonly StoredFile[];
}

const NESTED_TABLE = /^(.+\/)(_delta_log\/|metadata\/[^/]*\.metadata\.json(\.gz)?$)/;

function split(location: string): [folder: string, name: string] {
  const slash = location.lastIndexOf("/");
  return [location.slice(0, slash), location.slice(slash + 1)];
}

export async function listFolders(storage: Storage, folders: readonly string[]): Promise<Folders> {
  const canonical = [...new Set(await mapConcurrently(folders, (folder) => storage.canonical(folder)))];
  const roots = canonical.filter(
    (folder, index) => index === 0 || !folder.startsWith(`${present(canonical[0])}/`),
  );
  const stored = (await mapConcurrently(roots, (root) => storage.listTree(root))).flat();
  return { roots, stored: [...new Map(stored.map((file) => [file.location, file])).values()] };
}

/** As a listing spells them. A live file that metadata names through a link would otherwise pass for an orphan. */
async function asListed(
  storage: Storage,
  locations: ReadonlySet<string>,
  stored: ReadonlySet<string>,
): Promise<Set<string>> {
  return new Set(
    await mapConcurrently([...locations], async (location) =>
      stored.has(location) ? location : storage.canonical(location),
    ),
  );
}

export async function planSweep(
  storage: Storage,
  { roots, stored }: Folders,
  inventory: Inventory,
  orphans: { readonly agedBeforeMs: number; readonly mayBeOrphan: Expiry["mayBeOrphan"] },
): Promise<Sweep> {
  const listed = new Set(stored.map(({ location }) => location));
  const needed = await asListed(storage, inventory.needed, listed);
  const expired = await asListed(storage, inventory.expired, listed);
  // Should a needed file be listed in a way that we cannot tell, no namesake of it is safe to delete.
  const unfound = new Set(
    [...needed]
      .filter((location) => !listed.has(location))
      .map((location) => split(location)[1].toLowerCase()),
  );
  const prefix = `${present(roots[0])}/`;
  const pathOf = ({ location }: StoredFile): string =>
    location.startsWith(prefix) ? location.slice(prefix.length) : "";
  const nested = [...new Set(stored.flatMap((file) => NESTED_TABLE.exec(pathOf(file))?.[1] ?? []))];
  const unneeded = stored.filter(
    ({ location }) => !needed.has(location) && !unfound.has(split(location)[1].toLowerCase()),
  );
  const strays = unneeded.filter((file) => {
    const path = pathOf(file);
    const isScratch = roots.some(
      (root) => file.location.startsWith(`${root}/`) && isOrLiesInScratch(file.location.slice(root.length)),
    );
    const isOurs = isScratch || (path !== "" && orphans.mayBeOrphan(path));
    return isOurs && !expired.has(file.location) && !nested.some((folder) => path.startsWith(folder));
  });
  const isAged = ({ modifiedMs }: StoredFile): boolean => modifiedMs <= orphans.agedBeforeMs;
  return {
    removable: [...unneeded.filter(({ location }) => expired.has(location)), ...strays.filter(isAged)],
    young: strays.filter((file) => !isAged(file)),
    outside: [...expired].filter(
      (location) => !needed.has(location) && !roots.some((root) => location.startsWith(`${root}/`)),
    ),
  };
}

/** Hadoop keeps one beside each file that it writes on a local disk. */
export function checksumsOf(files: readonly StoredFile[], stored: readonly StoredFile[]): StoredFile[] {
  const names = new Set(
    files.map(({ location }) => split(location)).map(([folder, name]) => `${folder}/.${name}.crc`),
  );
  return stored.filter(({ location }) => names.has(location));
}
