// One client of the AWS SDK: an endpoint, and a way to credentials.
import { S3Client, type S3ClientConfig } from "@aws-sdk/client-s3";
import { shownUri } from "../../util/secrets.js";
import { withoutVersionWarning } from "../aws-sdk.js";
import type { Agents } from "../http/agents.js";
import type { CloudOptions } from "../object-store/access.js";
import type { S3Access, S3Options } from "./options.js";
import { remoteSigning } from "./remote-signing.js";

export type S3Settings = Omit<NonNullable<CloudOptions["s3"]>, "credentials">;

export function newClient(config: S3ClientConfig): S3Client {
  return withoutVersionWarning(() => new S3Client(config));
}

/** A copy, since the SDK writes into the object. Renewing fixed credentials is not its business. */
export function sdkCredentials(credentials: S3Options["credentials"]): S3Options["credentials"] {
  return typeof credentials === "object" ? { ...credentials, expiration: undefined } : credentials;
}

/** The user's word on the endpoint stands, since a catalog may know the store by another name. */
export async function openClient(
  options: CloudOptions["s3"] = {},
  access: S3Access = {},
  { httpAgent, httpsAgent }: Agents,
): Promise<{ client: S3Client; settings: S3Settings }> {
  const config: S3ClientConfig = {
    endpoint: options.endpoint ?? access.endpoint,
    credentials: sdkCredentials(access.credentials ?? options.credentials),
    followRegionRedirects: true,
    useArnRegion: true,
    // Retries are ours: the SDK's would hide that a conditional PUT was sent twice.
    maxAttempts: 1,
    // It costs a round trip, and sends the headers before a proxy's agent can address them.
    expectContinueHeader: false,
    // Several stores refuse the SDK's own checksums. Content-MD5 guards what we send.
    requestChecksumCalculation: "WHEN_REQUIRED",
    responseChecksumValidation: "WHEN_REQUIRED",
    requestHandler: { httpAgent, httpsAgent },
  };
  const found = newClient(config).config;
  const endpoint = config.endpoint ?? (await found.serviceConfiguredEndpoint?.());
  const isAws = typeof endpoint !== "string" || /\.amazonaws\.com(\.cn)?(:\d+)?\/?$/.test(endpoint);
  const region = access.region ?? options.region ?? (await found.region().catch(() => "us-east-1"));
  const pathStyle = options.pathStyle ?? access.pathStyle ?? !isAws;
  const keyId = access.kmsKeyId ?? options.kmsKeyId;
  const encryption = access.encryption ?? options.encryption ?? (keyId === undefined ? undefined : "aws:kms");
  const signing = access.sign && !config.credentials ? remoteSigning(access.sign, region) : {};
  return {
    client: newClient({ ...config, region, forcePathStyle: pathStyle, ...signing }),
    settings: {
      endpoint: typeof endpoint === "string" ? shownUri(endpoint) : undefined,
      region,
      pathStyle,
      encryption,
      kmsKeyId: encryption === "AES256" ? undefined : keyId,
      requesterPays: options.requesterPays,
      accessPoints: { ...access.accessPoints, ...options.accessPoints },
    },
  };
}
