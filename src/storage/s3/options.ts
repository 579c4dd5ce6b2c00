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
  /** Agrees to pay for the requests to a bucket that charges the requester. */
  readonly requesterPays?: boolean;
  /** By bucket: the ARN or alias of the access point through which it is reached. */
  readonly accessPoints?: Readonly<Record<string, string>>;
}

export interface SignedRequest {
  readonly uri: string;
  readonly headers: Readonly<Record<string, string>>;
}

/** How a catalog says that a table's files are reached. */
export interface S3Access extends S3Options {
  readonly credentials?: S3Credentials;
  readonly encryption?: "AES256" | "aws:kms" | "aws:kms:dsse";
  /** Has the catalog sign each request, in the place of credentials. */
  readonly sign?: (request: SignedRequest & { method: string; region: string }) => Promise<SignedRequest>;
}
