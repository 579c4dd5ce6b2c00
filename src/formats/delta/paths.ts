// The log holds paths as URIs.
import { hasScheme, localPath } from "../../storage/locations.js";

/** Decodes once, and leaves `+` alone. Throws on a malformed escape. */
export function resolvePath(folder: string, uri: string): string {
  const path = uri.includes("%") ? decodeURIComponent(uri) : uri;
  if (hasScheme(uri)) return /^file:/i.test(uri) ? localPath(path) : path;
  return uri.startsWith("/") ? path : `${folder}/${path}`;
}

/** The URI of a file, relative to the table where it lies inside. */
export function loggedPath(root: string, location: string): string {
  const encode = (path: string): string => path.split("/").map(encodeURIComponent).join("/");
  return location.startsWith(`${root}/`)
    ? encode(location.slice(root.length + 1))
    : `file:${encode(location)}`;
}
