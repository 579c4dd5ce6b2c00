// The log holds paths as URIs.
import {
  bucketUri,
  hasScheme,
  isReachable,
  isRemote,
  objectName,
  storageLocation,
} from "../../storage/locations.js";

/** Decodes once, and leaves `+` alone. Throws on a malformed escape. */
export function resolvePath(folder: string, uri: string): string {
  const path = uri.includes("%") ? decodeURIComponent(uri) : uri;
  if (hasScheme(uri)) return isReachable(path) ? storageLocation(path) : path;
  if (!uri.startsWith("/")) return `${folder}/${path}`;
  return isRemote(folder) ? bucketUri(folder) + path : path;
}

/** The URI of a file, relative to the table where it lies inside. */
export function loggedPath(root: string, location: string): string {
  const encode = (path: string): string => path.split("/").map(encodeURIComponent).join("/");
  if (location.startsWith(`${root}/`)) return encode(location.slice(root.length + 1));
  return isRemote(location)
    ? `${bucketUri(location)}/${encode(objectName(location).key)}`
    : `file:${encode(location)}`;
}
