// A catalog that hands out no keys signs each request instead.
import type { S3ClientConfig } from "@aws-sdk/client-s3";
import { encodeUriStrictly } from "../../util/uris.js";
import type { S3Access } from "./options.js";

type Signer = Extract<S3ClientConfig["signer"], { sign: unknown }>;

export function remoteSigning(sign: NonNullable<S3Access["sign"]>, region: string): S3ClientConfig {
  const signer: Signer = {
    async sign(request, { signingRegion = region } = {}) {
      const { method, protocol, hostname, port, path, query = {} } = request;
      const pairs = Object.entries(query).flatMap(([name, values]) =>
        [values ?? ""].flat().map((value) => `${encodeUriStrictly(name)}=${encodeUriStrictly(value)}`),
      );
      const uri = `${protocol}//${hostname}${port ? `:${port}` : ""}${path}${pairs.length > 0 ? "?" : ""}${pairs.join("&")}`;
      const headers = { ...request.headers, "x-amz-content-sha256": "UNSIGNED-PAYLOAD" };
      const signed = await sign({ method, region: signingRegion, uri, headers });
      const url = new URL(signed.uri);
      return Object.assign(request, {
        protocol: url.protocol,
        hostname: url.hostname,
        port: url.port === "" ? undefined : Number(url.port),
        // `URL` would drop a key's dot segments.
        path: /^\w+:\/\/[^/?]*([^?]*)/.exec(signed.uri)?.[1] ?? path,
        query: Object.fromEntries(url.searchParams),
        headers: { ...headers, ...signed.headers },
      });
    },
  };
  // The SDK looks for credentials whoever signs.
  return { signer, credentials: { accessKeyId: "remote-signer", secretAccessKey: "" } };
}
