import type { Version } from "../api/types/values.js";
import { isSnapshotId } from "../table/versions.js";
import type { Arguments } from "./arguments.js";
import { UsageError } from "./failures.js";

export const VERSION_DETAILS =
  "A VERSION is a number, a time in ISO 8601, an Iceberg snapshot id, or tag:NAME.";

export function readVersion(args: Arguments, flag: string): Version {
  const text = args.required(flag);
  if (/^-?\d+$/.test(text)) return isSnapshotId(BigInt(text)) ? { snapshotId: text } : Number(text);
  if (text.startsWith("tag:")) return { tag: text.slice("tag:".length) };
  if (/^\d{4}-/.test(text)) return { timestamp: text };
  throw new UsageError(
    `--${flag} must be a version, a snapshot id, a time in ISO 8601 or tag:NAME, not "${text}".`,
  );
}
