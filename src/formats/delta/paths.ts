// The log holds paths as URIs.
import { bucketAndKey, hasScheme, isOnS3, isReachable, storageLocation } from "../../storage/locations.js";

/** Decodes once, and leaves `+` alone. Throws on a malformed escape. */
export function resolvePath(folder: string, uri: string): string {
  const path = uri.includes("%") ? decodeURIComponent(uri) : uri;
  if (hasScheme(uri)) return isReachable(path) ? storageLocation(path) : path;
  if (!uri.startsWith("/")) return `${folder}/${path}`;
  return isOnS3(folder) ? `s3://${bucketAndKey(folder).Bucket}${path}` : path;
}

/** The URI of a file, relative to the table where it lies inside. */
export function loggedPath(root: string, location: string): string {
  const encode = (path: string): string => path.split("/").map(encodeURIComponent).join("/");
  if (location.startsWith(`${root}/`)) return encode(location.slice(root.length + 1));
  return isOnS3(location) ? `s3://${encode(location.slice("s3://".length))}` : `file:${encode(location)}`;
}
