// A location is an absolute path on the local disk, `s3://bucket/key`, `gs://bucket/key`, or on Azure
// `abfss://container@account.dfs.core.windows.net/key`. There, `az://container/key` leaves the account to the settings.
import { sep } from "node:path";
import { invalidOption, UnsupportedFeatureError } from "../errors.js";

export type Cloud = "s3" | "azure" | "gcs";

const SCHEMES: readonly (readonly [RegExp, Cloud])[] = [
  [/^s3[an]?:\/\//i, "s3"],
  [/^(abfss?|wasbs?|az|azure):\/\//i, "azure"],
  [/^gc?s:\/\//i, "gcs"],
];

export function hasScheme(location: string): boolean {
  // Two letters at least, since `C:` is a drive.
  return /^[a-z][a-z\d+.-]+:\//i.test(location);
}

export function cloudOf(location: string): Cloud | undefined {
  return SCHEMES.find(([scheme]) => scheme.test(location))?.[1];
}

export function isRemote(location: string): boolean {
  return cloudOf(location) !== undefined;
}

/** Whether storage can reach what a path or URI names. */
export function isReachable(uri: string): boolean {
  return !hasScheme(uri) || isRemote(uri) || /^file:/i.test(uri);
}

/** An object, or the start of the names of some. */
export interface ObjectName {
  /** On Azure, the container and any `@host`. */
  readonly bucket: string;
  readonly key: string;
}

export function objectName(location: string): ObjectName {
  const [, bucket = "", key = ""] = /^\w+:\/\/([^/]*)\/?(.*)$/s.exec(location) ?? [];
  return { bucket, key };
}

/** Such as `s3://bucket`. */
export function bucketUri(location: string): string {
  return location.split("/", 3).join("/");
}

function azureLocation(uri: string): string {
  const [, first = "", rest = ""] = /^\w+:\/\/([^/]*)(.*)$/s.exec(uri) ?? [];
  // DuckDB names the host first, and the container after it.
  const [, container, host, path] =
    /^([^@/]*)@([^/]*)(.*)$/s.exec(first + rest) ??
    (first.includes(".") ? /^\/([^/]*)()(.*)$/s.exec(rest) : undefined) ??
    [];
  if (container === undefined) return `az://${first}${rest}`;
  const dfsHost = (host || first).toLowerCase().replace(/^([^.]*)\.blob\./, "$1.dfs.");
  return `abfss://${container}@${dfsHost}${path ?? ""}`;
}

/** Brings the several spellings of a scheme to one, and decodes nothing. */
export function storageLocation(uri: string): string {
  if (!isReachable(uri))
    throw new UnsupportedFeatureError(
      `Only the local disk, s3://, abfss://, az:// and gs:// are supported, not ${uri.replace(/\?.*/s, "")}`,
    );
  const cloud = cloudOf(uri);
  if (cloud && /[?&](sig|x-(goog|amz)-signature)=/i.test(uri))
    throw invalidOption(
      "A location cannot hold a signature or a SAS token. Give credentials in the environment or the options",
    );
  if (cloud === "azure") return azureLocation(uri);
  if (cloud) return uri.replace(/^\w+/, cloud === "s3" ? "s3" : "gs");
  return uri.replace(/^file:(\/\/(localhost)?(?=\/))?(?=\/)/i, "");
}

export function uriOf(location: string): string {
  return isRemote(location) ? location : `file://${location}`;
}

/** As part of a name, which it cannot be on Windows. */
export function hasBackslash(path: string): boolean {
  return sep === "/" && path.includes("\\");
}

/** DuckDB splits a glob at backslashes too, and has no way to escape one. */
export function checkNameable(path: string): void {
  if (hasBackslash(path) && !isRemote(path) && /[*?[]/.test(path))
    throw new UnsupportedFeatureError(
      `A path that holds both a backslash and one of * ? [ is not supported: ${path}`,
    );
}
