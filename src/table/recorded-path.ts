/** No file system or object store takes a longer one. */
const MAX_PATH_LENGTH = 8192;

/** Whether a file could have this path. Storage would report one that is impossible as a failure of its own. */
export function isPossiblePath(path: unknown): path is string {
  return typeof path === "string" && path !== "" && path.length <= MAX_PATH_LENGTH && !path.includes("\0");
}
