// A source on an object store is downloaded whole, and then read as any other.
import type { Session } from "../duckdb/session.js";
import { InvalidInputError } from "../errors.js";
import type { FileReader } from "../scan/fetch.js";
import { objectName } from "../storage/locations.js";
import { isNotFound, type Remote } from "../storage/storage.js";

export const WILDCARD = /[*?[]/;

/** What is at a path. */
export interface PathMatch {
  readonly kind: "file" | "pipe" | "folder" | "glob";
  /** The file or folder; for a glob, the last folder before a wildcard. */
  readonly root: string;
  readonly locations: readonly string[];
}

/** As DuckDB reads a glob on the local disk. */
function globPattern(glob: string): RegExp {
  const source = glob.replace(/(?<=\/)\*\*(\/|$)|\[!?[^\]]+\]|[^\w/]/gu, (part) => {
    if (part.startsWith("**")) return part === "**" ? ".*" : "(?:.*/)?";
    if (part.length > 2) return part.replace(/[\\^]/g, "\\$&").replace(/^\[!/, "[^/");
    return { "*": "[^/]*", "?": "[^/]" }[part] ?? `\\u{${part.codePointAt(0)?.toString(16) ?? ""}}`;
  });
  try {
    return new RegExp(`^${source}$`, "su");
  } catch {
    throw new InvalidInputError("INVALID_SOURCE", `${glob} has a malformed range of characters`);
  }
}

export async function findRemote({ storage }: FileReader, remote: Remote, given: string): Promise<PathMatch> {
  const root = await storage.canonical(given);
  // A path that names a file is that file, even if it looks like a glob.
  if (objectName(root).key !== "" && (await storage.stat(root)))
    return { kind: "file", root, locations: [root] };
  const locationsFrom = async (prefix: string): Promise<string[]> =>
    (await remote.filesFrom(prefix)).map(({ location }) => location);
  if (!WILDCARD.test(root)) return { kind: "folder", root, locations: await locationsFrom(`${root}/`) };
  const [pattern, prefix] = [globPattern(root), root.slice(0, root.search(WILDCARD))];
  return {
    kind: "glob",
    root: prefix.slice(0, prefix.lastIndexOf("/")),
    locations: (await locationsFrom(prefix)).filter((candidate) => pattern.test(candidate)),
  };
}

/** Returns the path of a copy that goes with the session. */
export async function download(session: Session, remote: Remote, location: string): Promise<string> {
  const path = session.tempFile(".download");
  await remote.download(location, path, session.signal).catch((cause: unknown) => {
    throw isNotFound(cause)
      ? new InvalidInputError("SOURCE_NOT_FOUND", `There is no file at ${location}`)
      : cause;
  });
  return path;
}
