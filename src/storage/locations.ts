import { UnsupportedFeatureError } from "../errors.js";

export function hasScheme(location: string): boolean {
  // Two letters at least, since `C:` is a drive.
  return /^[a-z][a-z\d+.-]+:\//i.test(location);
}

/** Drops the `file:` scheme in its several spellings, and decodes nothing. */
export function localPath(location: string): string {
  if (/^file:\//i.test(location)) return location.replace(/^file:(\/\/(localhost)?(?=\/))?/i, "");
  if (hasScheme(location))
    throw new UnsupportedFeatureError(`Only the local disk is supported, not ${location}`);
  return location;
}
