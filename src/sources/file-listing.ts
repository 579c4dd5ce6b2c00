// The files that a path, a glob or a folder stands for, on the disk or on an object store.
import { readdir, realpath, stat } from "node:fs/promises";
import path from "node:path";
import { escapeGlob, quoteText } from "../duckdb/quote.js";
import { InvalidInputError } from "../errors.js";
import type { FileReader } from "../scan/fetch.js";
import { onDisk } from "../storage/local.js";
import { isRemote, storageLocation } from "../storage/locations.js";
import { mapConcurrently } from "../util/collections.js";
import { refuseUncommitted } from "./databricks-markers.js";
import { unreadable } from "./read-options.js";
import { download, findRemote, type PathMatch, WILDCARD } from "./remote-files.js";
import { copied, type SourceFile, unpacked } from "./source-file.js";

/** What Spark, Hadoop and desktops leave beside data. A glob that matches other hidden names means them. */
const LITTER =
  /(^|\/)(_SUCCESS|_(common_)?metadata|_(started|committed)_[^/]*|\.[^/]*\.crc|\._[^/]*|\.DS_Store|[^/]*_\$folder\$|)$/;
/** Hadoop's rule. */
const HIDDEN = /(^|\/)(\.|_[^/=]*(\/|$))/;

/** Among these, only a log says which files count. */
const LOGGED_FOLDERS: readonly (readonly [marker: RegExp, what: string])[] = [
  [/(^|\/)_delta_log\//, "a Delta table"],
  [/(^|\/)metadata\/[^/]*\.metadata\.json(\.gz)?$/, "an Iceberg table"],
  [/(^|\/)\.hoodie\//, "a Hudi table"],
  [/(^|\/)_spark_metadata\//, "the output of a Spark stream"],
];

export interface ListedFile {
  readonly location: string;
  /** What errors call it. */
  readonly name: string;
  /** The folders between it and the path that was named. */
  readonly folders: readonly string[];
  readonly isPipe?: boolean;
}

export interface Listing {
  readonly files: readonly ListedFile[];
  /** The folders of the named path itself, up to any wildcard. */
  readonly namedFolders: readonly string[];
}

/** Follows links, since a file that was left out would be rows that are missing. */
async function filesUnder(folder: string, seen = new Set<string>()): Promise<string[]> {
  const real = await realpath(folder);
  if (seen.has(real)) throw unreadable(folder, `links lead to ${real} twice`);
  seen.add(real);
  const files: string[][] = [];
  for (const entry of await readdir(folder, { withFileTypes: true })) {
    const location = path.join(folder, entry.name);
    const isFolder = (
      entry.isSymbolicLink() && !HIDDEN.test(entry.name) ? await stat(location) : entry
    ).isDirectory();
    files.push(isFolder ? await filesUnder(location, seen) : [location]);
  }
  return files.flat();
}

async function findLocal({ session }: FileReader, given: string): Promise<PathMatch> {
  const location = storageLocation(given);
  const absolute = path.resolve(location);
  const found = await stat(absolute).catch(() => undefined);
  // A path that names a file is that file, even if it looks like a glob.
  if (found && !found.isDirectory())
    return { kind: found.isFile() ? "file" : "pipe", root: absolute, locations: [absolute] };
  if (found)
    return {
      kind: "folder",
      root: absolute,
      locations: await onDisk("list", given, () => filesUnder(absolute)),
    };
  if (!WILDCARD.test(given))
    throw new InvalidInputError("SOURCE_NOT_FOUND", `There is no file or table at ${given}`);
  const pattern = quoteText(path.resolve(escapeGlob(process.cwd()), location));
  const rows = await session.rows<{ file: string }>(`SELECT file FROM glob(${pattern})`);
  const root = path.resolve(location.slice(0, location.search(WILDCARD)).replace(/[^/]*$/, ""));
  return { kind: "glob", root, locations: rows.map(({ file }) => file) };
}

function tableRefusal(given: string, what: string): InvalidInputError {
  return unreadable(
    given,
    `its files belong to ${what}, and may hold rows that were deleted or never committed. Name a Delta or Iceberg table by its own folder, without read options`,
  );
}

/** A partition's folder has a table's old files too. */
async function refusePartOfTable({ storage }: FileReader, root: string, given: string): Promise<void> {
  for (let folder = root; /\/(data|[^/]*=[^/]*)$/.test(folder);) {
    folder = folder.slice(0, folder.lastIndexOf("/"));
    for (const log of ["_delta_log", "metadata"]) {
      const markerOf = (name: string): string | undefined =>
        LOGGED_FOLDERS.find(([marker]) => marker.test(`${log}/${name}`))?.[1];
      // One who may read a folder need not be allowed to list what is beside it.
      const names = await storage
        .list(`${folder}/${log}`, { until: (name) => markerOf(name) !== undefined })
        .catch(() => []);
      const what = names.map(markerOf).find(Boolean);
      if (what) throw tableRefusal(given, what);
    }
  }
}

export async function listFiles(reader: FileReader, given: string): Promise<Listing> {
  const location = storageLocation(given);
  const remote = isRemote(location) ? reader.storage.remoteFor?.(location) : undefined;
  const { kind, root, locations } = await (remote
    ? findRemote(reader, remote, location)
    : findLocal(reader, given));
  const named = (kind === "glob" ? location.slice(0, location.search(WILDCARD)) : location).split("/");
  const namedFolders = (kind === "folder" ? named : named.slice(0, -1)).filter(Boolean);
  if (kind === "file" || kind === "pipe")
    return {
      files: [{ location: root, name: remote ? root : given, folders: [], isPipe: kind === "pipe" }],
      namedFolders,
    };

  const all = locations
    .toSorted()
    .map((name) => ({ name, inner: name.slice(root.length).replace(/^\//, "") }));
  if (all.some(({ inner }) => /(^|\/)_temporary\/.*[^/]$/.test(inner)))
    throw unreadable(
      given,
      "it has files in _temporary, so the job that writes it has failed or is still running",
    );
  if (kind === "folder") {
    const [, what] = LOGGED_FOLDERS.find(([marker]) => all.some(({ inner }) => marker.test(inner))) ?? [];
    if (what) throw tableRefusal(given, what);
    await refusePartOfTable(reader, root, given);
  }
  const files = all
    .filter(({ inner }) => !LITTER.test(inner) && !(kind === "folder" && HIDDEN.test(inner)))
    .map(({ name, inner }) => ({ location: name, name, folders: inner.split("/").slice(0, -1) }));
  await refuseUncommitted(
    reader.storage,
    locations,
    files.map(({ name }) => name),
  );
  // That is all that Spark leaves of a partitioned result without rows.
  if (files.length > 0 || all.some(({ inner }) => inner === "_SUCCESS")) return { files, namedFolders };
  throw new InvalidInputError(
    "SOURCE_NOT_FOUND",
    kind === "glob" ? `No file matches ${given}` : `There is no file or table at ${given}`,
  );
}

/** The files on the local disk, unpacked. */
export function fetchFiles(reader: FileReader, { files }: Listing): Promise<SourceFile[]> {
  const { session, storage } = reader;
  const meter = session.meter("files", files.length);
  return mapConcurrently(files, async ({ location, name, isPipe }) => {
    const remote = isRemote(location) ? storage.remoteFor?.(location) : undefined;
    const file = { path: remote ? await download(session, remote, location) : location, name };
    const plain = await unpacked(session, isPipe ? await copied(session, file) : file);
    if (files.length > 1) meter.add(1);
    return plain;
  });
}
