// Which storage account a location means, where its blobs are, and what lets us in.
import type * as Blobs from "@azure/storage-blob";
import { invalidOption, UnsupportedFeatureError } from "../../errors.js";
import type { AzureAccess, AzureCredential, AzureOptions } from "./options.js";

export interface Account {
  /** Without a container. It may end in a SAS. */
  readonly url: URL;
  readonly credential: Blobs.StorageSharedKeyCredential | AzureCredential | undefined;
}

const USUAL_DOMAIN = "dfs.core.windows.net";
/** A table's metadata names hosts, and no token may go to one that is not Microsoft's. */
const MICROSOFT_HOST =
  /^[a-z\d-]+\.dfs\.(core\.(windows\.net|chinacloudapi\.cn|usgovcloudapi\.net)|fabric\.microsoft\.com)$/;

export const CREDENTIAL_ADVICE =
  "Set AZURE_STORAGE_CONNECTION_STRING, AZURE_STORAGE_KEY or AZURE_STORAGE_SAS_TOKEN, or sign in with az login";

function secretCount({ accountKey, sasToken, connectionString, credential }: AzureOptions): number {
  return [accountKey, sasToken, connectionString, credential].filter((secret) => secret !== undefined).length;
}

/** The names of Azure's own command line, and then those of delta-rs and fsspec. */
function fromEnvironment(env: NodeJS.ProcessEnv): AzureOptions {
  const first = (...names: string[]): string | undefined =>
    names.map((name) => env[`AZURE_STORAGE_${name}`]).find(Boolean);
  return {
    account: first("ACCOUNT", "ACCOUNT_NAME"),
    accountKey: first("KEY", "ACCOUNT_KEY"),
    sasToken: first("SAS_TOKEN"),
    connectionString: first("CONNECTION_STRING"),
    endpoint: first("SERVICE_ENDPOINT", "ENDPOINT"),
  };
}

type Settings = AzureOptions & { readonly key?: Blobs.StorageSharedKeyCredential };

function parseConnectionString(sdk: typeof Blobs, text: string): Settings {
  try {
    // The library demands a protocol even beside an endpoint.
    const whole = /DefaultEndpointsProtocol=|UseDevelopmentStorage=/.test(text)
      ? text
      : `DefaultEndpointsProtocol=https;${text}`;
    const { accountName, credential, url } = sdk.BlobServiceClient.fromConnectionString(whole);
    const [endpoint, sasToken] = url.split("?");
    const key = credential instanceof sdk.StorageSharedKeyCredential ? credential : undefined;
    return { account: accountName || undefined, endpoint, sasToken, key };
  } catch {
    throw invalidOption(
      "Azure's connection string needs AccountName, AccountKey and EndpointSuffix or BlobEndpoint, or else BlobEndpoint and SharedAccessSignature",
    );
  }
}

function unpacked(sdk: typeof Blobs, options: AzureOptions): Settings {
  const { connectionString, account, endpoint } = options;
  if (endpoint !== undefined && !(/^https?:\/\/[^?]+$/i.test(endpoint) && URL.canParse(endpoint)))
    throw invalidOption(
      "AZURE_STORAGE_SERVICE_ENDPOINT and AZURE_STORAGE_ENDPOINT take a URL that starts with https:// or http://",
    );
  if (connectionString === undefined) return options;
  const parsed = parseConnectionString(sdk, connectionString.trim());
  if (account !== undefined && (parsed.account ?? account) !== account)
    throw invalidOption(
      `Azure's connection string is for the account "${parsed.account ?? ""}", but the account "${account}" is named beside it`,
    );
  return { ...parsed, account: parsed.account ?? account, endpoint: endpoint ?? parsed.endpoint };
}

async function defaultCredential(): Promise<AzureCredential> {
  const { DefaultAzureCredential } = await import("@azure/identity").catch(() => {
    throw new UnsupportedFeatureError(
      "Azure needs a key, a SAS token or a connection string, or else a library to sign in: npm install @azure/identity",
    );
  });
  return new DefaultAzureCredential();
}

export class Accounts {
  /** The user's settings, those that go first in front. */
  readonly #layers: readonly Settings[];
  readonly secrets: readonly (string | undefined)[];

  constructor(
    private readonly sdk: typeof Blobs,
    options: AzureOptions = {},
    private readonly access: AzureAccess = {},
    env = process.env,
  ) {
    if (secretCount(options) > 1)
      throw invalidOption("azure takes only one of connectionString, accountKey, sasToken and credential");
    const given = secretCount(options) > 0 ? [options] : [options, fromEnvironment(env)];
    this.#layers = given.map((layer) => unpacked(sdk, layer));
    this.secrets = [...this.#layers, access].flatMap(({ accountKey, sasToken }) => [
      accountKey,
      new URLSearchParams(sasToken).get("sig") ?? undefined,
    ]);
  }

  /** No secret is among them. */
  get settings(): AzureOptions {
    const account = this.#layers.find((layer) => layer.account)?.account;
    const endpoint = this.#settingsOf(account).find((layer) => layer.endpoint)?.endpoint;
    return { account, endpoint: endpoint ?? this.access.endpoint };
  }

  /** `bucket` is `container@host`, or a container of the account that the settings name. */
  containerOf(bucket: string): { container: string; host: string } {
    const [, container, host] = /^([\w$-]+)(?:@([a-z\d.-]+))?$/.exec(bucket) ?? [];
    if (container === undefined)
      throw invalidOption(
        "A location on Azure must have the form abfss://container@account.dfs.core.windows.net/path, or az://container/path",
      );
    if (host !== undefined) return { container, host };
    const { account, endpoint = "" } = this.settings;
    if (account === undefined)
      throw invalidOption(
        `az://${container} names no storage account. Set AZURE_STORAGE_ACCOUNT or azure.account, or write abfss://${container}@ACCOUNT.${USUAL_DOMAIN}`,
      );
    const own = /^https:\/\/([^/]*)/.exec(endpoint)?.[1]?.replace(".blob.", ".dfs.") ?? "";
    return { container, host: MICROSOFT_HOST.test(own) ? own : `${account}.${USUAL_DOMAIN}` };
  }

  async open(host: string): Promise<Account> {
    const { sdk, access } = this;
    const [name = ""] = host.split(".");
    const layers = this.#settingsOf(name);
    const isVended = (access.sasToken ?? access.accountKey ?? access.token) !== undefined;
    const own = layers.find((layer) => layer.endpoint)?.endpoint;
    if (own === undefined && access.endpoint !== undefined && !isVended)
      throw new UnsupportedFeatureError(
        `The catalog names an endpoint for ${host}, but gives no credentials. To send your own there, set azure.endpoint`,
      );
    const endpoint = own ?? access.endpoint;
    if (endpoint === undefined && !MICROSOFT_HOST.test(host))
      throw invalidOption(
        `${host} is no host of Azure's, such as ${name}.${USUAL_DOMAIN}. For another server, set azure.endpoint`,
      );
    const url = new URL(endpoint ?? `https://${host.replace(".dfs.", ".blob.")}`);
    const way: Settings & AzureAccess = isVended
      ? access
      : (layers.find((layer) => layer.key ?? secretCount(layer) > 0) ?? {});
    const { key, accountKey, sasToken, token, credential } = way;
    if (key ?? accountKey)
      return { url, credential: key ?? new sdk.StorageSharedKeyCredential(name, accountKey ?? "") };
    if (sasToken !== undefined)
      return { url: Object.assign(url, { search: sasToken }), credential: undefined };
    if (token === undefined) return { url, credential: credential ?? (await defaultCredential()) };
    return { url, credential: { getToken: () => Promise.resolve({ token, expiresOnTimestamp: Infinity }) } };
  }

  /** Another account's endpoint would lead to that account's container of the same name. An identity suits any. */
  #settingsOf(name: string | undefined): Settings[] {
    return this.#layers.map((layer) => {
      const inHost = /^https:\/\/([a-z\d]+)\.(blob|dfs)\./.exec(layer.endpoint ?? "")?.[1];
      const owner = layer.account ?? inHost;
      return owner === undefined || name === undefined || owner === name
        ? layer
        : { credential: layer.credential };
    });
  }
}
