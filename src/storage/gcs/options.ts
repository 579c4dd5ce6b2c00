/** Without a token, Google's application default credentials are used. */
export interface GcsOptions {
  /** By default Google's, or `STORAGE_EMULATOR_HOST`, which gets no credentials. */
  readonly endpoint?: string;
  /** An OAuth2 access token. A function is called for each request, so it should keep its token. */
  readonly token?: string | (() => Promise<string>);
  /** The project that pays, for a bucket that charges the requester. */
  readonly userProject?: string;
  /** Encrypts new files with this Cloud KMS key, and not as the bucket does by default. */
  readonly kmsKeyName?: string;
}

/** How a catalog says that a table's files are reached. */
export interface GcsAccess extends Pick<GcsOptions, "endpoint" | "userProject"> {
  /** Empty if the store asks for none. */
  readonly token?: string;
}
