/** Gives tokens of Microsoft Entra ID, as the credentials of `@azure/identity` do. */
export interface AzureCredential {
  /** Called again before the token expires. */
  getToken(scopes: string | string[]): Promise<{ token: string; expiresOnTimestamp: number } | null>;
}

/** Without a key, token or credential, they come from the environment, or else from `DefaultAzureCredential`. */
export interface AzureOptions {
  /** The storage account that `az://container/path` means. The other options are then for this account only. */
  readonly account?: string;
  readonly accountKey?: string;
  readonly sasToken?: string;
  readonly connectionString?: string;
  readonly credential?: AzureCredential;
  /** The URL of the account's blobs, such as `"http://127.0.0.1:10000/devstoreaccount1"` for Azurite. */
  readonly endpoint?: string;
}

/** How a catalog says that a table's files are reached. */
export interface AzureAccess extends Pick<AzureOptions, "accountKey" | "sasToken" | "endpoint"> {
  readonly token?: string;
}
