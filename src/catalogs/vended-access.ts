// The properties by which catalogs say how files are reached: Iceberg's, PyIceberg's and Unity's.
import { UnsupportedFeatureError } from "../errors.js";
import { type Cloud, cloudOf, objectName } from "../storage/locations.js";
import type { Access } from "../storage/object-store/access.js";
import type { S3Access } from "../storage/s3/options.js";

export type Config = Readonly<Record<string, string | undefined>>;

const ENCRYPTIONS: Readonly<Record<string, S3Access["encryption"]>> = {
  none: undefined,
  s3: "AES256",
  kms: "aws:kms",
  "dsse-kms": "aws:kms:dsse",
};
const ACCESS_POINTS = "s3.access-points.";
const REFUSED_ON_GCS = ["gcs.encryption-key", "gcs.decryption-key", "gcs.impersonate.service-account"];

function timeOf(text: string | undefined): number | undefined {
  return Number(text) > 0 ? Number(text) : undefined;
}

function flagOf(text: string | undefined): boolean | undefined {
  return text === undefined ? undefined : text.toLowerCase() === "true";
}

function onS3(config: Config): Access {
  const { "s3.access-key-id": accessKeyId, "s3.secret-access-key": secretAccessKey } = config;
  const encryption = (config["s3.sse.type"] ?? "none").toLowerCase();
  if (!Object.hasOwn(ENCRYPTIONS, encryption))
    throw new UnsupportedFeatureError(
      `The catalog asks for S3 encryption of the type "${encryption}", which is not supported`,
    );
  const accessPoints = Object.entries(config).flatMap(([name, arn]) =>
    name.startsWith(ACCESS_POINTS) && arn ? [[name.slice(ACCESS_POINTS.length), arn] as const] : [],
  );
  const s3 = {
    endpoint: config["s3.endpoint"],
    region: config["client.region"] ?? config["s3.region"],
    pathStyle: flagOf(config["s3.path-style-access"]),
    encryption: ENCRYPTIONS[encryption],
    kmsKeyId: encryption.endsWith("kms") ? config["s3.sse.key"] : undefined,
    accessPoints: accessPoints.length > 0 ? Object.fromEntries(accessPoints) : undefined,
    credentials:
      accessKeyId && secretAccessKey
        ? { accessKeyId, secretAccessKey, sessionToken: config["s3.session-token"] }
        : undefined,
  };
  return { s3, expiresMs: timeOf(config["s3.session-token-expires-at-ms"]) };
}

function onAzure(config: Config, folder: string): Access {
  const host = objectName(folder).bucket.replace(/^.*@/, "");
  const [account = ""] = host.split(".");
  const suffixes = [`.${host}`, `.${host.replace(".dfs.", ".blob.")}`, `.${account}`, ""];
  const ofAccount = (name: string): string | undefined =>
    suffixes.map((suffix) => config[name + suffix]).find(Boolean);
  const keyOwner = config["adls.auth.shared-key.account.name"] ?? config["adls.account-name"];
  const azure = {
    sasToken: ofAccount("adls.sas-token") ?? config["azure.sas-token"],
    accountKey:
      keyOwner === account
        ? (config["adls.auth.shared-key.account.key"] ?? config["adls.account-key"])
        : undefined,
    token: config["adls.token"],
    // For Java it is a URL, despite its name.
    endpoint: /^https?:\/\/[^?]*$/
      .exec(ofAccount("adls.connection-string") ?? "")?.[0]
      .replace(".dfs.", ".blob."),
  };
  return { azure, expiresMs: timeOf(ofAccount("adls.sas-token-expires-at-ms")) };
}

function onGcs(config: Config): Access {
  const refused = REFUSED_ON_GCS.find((name) => config[name]);
  if (refused) throw new UnsupportedFeatureError(`The catalog sets ${refused}, which is not supported`);
  const gcs = {
    endpoint: config["gcs.service.host"],
    userProject: config["gcs.user-project"],
    token:
      config["gcs.oauth2.token"] ??
      config["gcs.oauth-token"] ??
      (flagOf(config["gcs.no-auth"]) ? "" : undefined),
  };
  return { gcs, expiresMs: timeOf(config["gcs.oauth2.token-expires-at"]) };
}

const READERS: Readonly<Record<Cloud, (config: Config, folder: string) => Access>> = {
  s3: onS3,
  azure: onAzure,
  gcs: onGcs,
};

export function accessOf(config: Config, folder: string): Access {
  const cloud = cloudOf(folder);
  return cloud ? READERS[cloud](config, folder) : {};
}
