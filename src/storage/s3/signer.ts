// Signs requests to AWS services other than S3, with the credentials that S3 would get.
import { SignatureV4 } from "@smithy/signature-v4";
import { messageOf, StorageError } from "../../errors.js";
import { newClient, sdkCredentials } from "./client.js";
import type { S3Options } from "./options.js";

export interface PlainRequest {
  readonly method: string;
  readonly url: URL;
  readonly headers: Readonly<Record<string, string>>;
  readonly body: string | undefined;
}

/** Returns all the headers to send. */
export type Signer = (request: PlainRequest) => Promise<Record<string, string>>;

export function awsSigner(service: string, { region, credentials: given }: S3Options): Signer {
  const { config } = newClient({ region, credentials: sdkCredentials(given) });
  const { credentials, sha256 } = config;
  const signer = new SignatureV4({ service, region: config.region, credentials, sha256 });
  return async ({ method, url, headers, body }) => {
    const { protocol, hostname, pathname: path } = url;
    const query = Object.fromEntries(url.searchParams);
    try {
      const request = {
        method,
        protocol,
        hostname,
        path,
        query,
        body,
        headers: { ...headers, host: url.host },
      };
      return (await signer.sign(request)).headers;
    } catch (error) {
      throw new StorageError("ACCESS_DENIED", `Cannot sign a request to ${url.host}: ${messageOf(error)}`);
    }
  };
}
