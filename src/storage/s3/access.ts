/** AWS keys, as the SDK has them. */
export interface S3Credentials {
  readonly accessKeyId: string;
  readonly secretAccessKey: string;
  readonly sessionToken?: string;
  readonly expiration?: Date;
}

/** What is left out comes from where the AWS SDK finds it: the environment, the profile or the instance. */
export interface S3Options {
  /** Such as `"http://localhost:9000"`, for MinIO, R2 and their like. */
  readonly endpoint?: string;
  readonly region?: string;
  /** Whether the bucket goes in the path and not in the host's name. By default so with any endpoint but AWS's. */
  readonly pathStyle?: boolean;
  /** A function is called again before they expire. */
  readonly credentials?: S3Credentials | (() => Promise<S3Credentials>);
  /** Encrypts new files with this KMS key, and not as the bucket does by default. */
  readonly kmsKeyId?: string;
}

/** How a catalog says that a table's files are reached. */
export interface S3Access extends S3Options {
  readonly credentials?: S3Credentials;
  readonly encryption?: "AES256" | "aws:kms" | "aws:kms:dsse";
  /** Asks the catalog again, which grants anew. */
  readonly renew?: () => Promise<unknown>;
}

/** No secret is among them. */
export type S3Settings = Pick<S3Access, "endpoint" | "region" | "pathStyle" | "kmsKeyId" | "encryption">;
