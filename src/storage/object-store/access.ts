import type { AzureAccess, AzureOptions } from "../azure/options.js";
import type { GcsAccess, GcsOptions } from "../gcs/options.js";
import type { S3Access, S3Options } from "../s3/options.js";

/** The user's own settings. */
export interface CloudOptions {
  readonly s3?: S3Options & Pick<S3Access, "encryption">;
  readonly azure?: AzureOptions;
  readonly gcs?: GcsOptions;
}

/** How a catalog says that a table's files are reached. */
export interface Access {
  readonly s3?: S3Access;
  readonly azure?: AzureAccess;
  readonly gcs?: GcsAccess;
  /** When its credentials end. */
  readonly expiresMs?: number;
  /** Asks the catalog again, which grants anew. */
  readonly renew?: () => Promise<unknown>;
}
