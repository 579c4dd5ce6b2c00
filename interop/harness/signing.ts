// Signs for MinIO, as a catalog or a gateway does.
import { S3Client } from "@aws-sdk/client-s3";
import { SignatureV4 } from "@smithy/signature-v4";
import { awsSigner } from "../../src/storage/s3/signer.js";
import { REGION, ROOT_KEYS } from "../servers/minio.js";
import type { Request } from "./faults.js";
import { S3, servers } from "./stores.js";

const { sha256 } = new S3Client({ region: REGION }).config;
const signer = new SignatureV4({
  service: "s3",
  region: REGION,
  credentials: ROOT_KEYS,
  sha256,
  uriEscapePath: false,
});

/** Returns all the headers to send. */
export async function signS3(method: string, uri: string, headers: Record<string, string>) {
  const { protocol, host, hostname, pathname: path, searchParams } = new URL(uri);
  const request = {
    method,
    protocol,
    hostname,
    path,
    query: Object.fromEntries(searchParams),
    headers: { ...headers, host },
  };
  return (await signer.sign(request)).headers;
}

/** The request, whoever it was meant for. */
export async function signedForMinio({ method, url, headers }: Request) {
  const kept = Object.entries(headers).filter(([name]) => /^(content-|range$|if-|x-amz-checksum)/.test(name));
  const own = { ...Object.fromEntries(kept), "x-amz-content-sha256": "UNSIGNED-PAYLOAD" };
  return { url, headers: await signS3(method, servers.s3 + url, own) };
}

/** Temporary credentials, good for some folders. */
export async function sessionFor(...locations: string[]) {
  const Statement = [
    {
      Effect: "Allow",
      Action: ["s3:*"],
      Resource: locations.map((own) => `arn:aws:s3:::${own.slice("s3://".length)}/*`),
    },
  ];
  const form = {
    Action: "AssumeRole",
    Version: "2011-06-15",
    Policy: JSON.stringify({ Version: "2012-10-17", Statement }),
  };
  const request = { method: "POST", url: new URL(servers.s3), body: String(new URLSearchParams(form)) };
  const headers = await awsSigner(
    "sts",
    S3,
  )({ ...request, headers: { "content-type": "application/x-www-form-urlencoded" } });
  const text = await (await fetch(request.url, { ...request, headers })).text();
  const field = (name: string) => new RegExp(`<${name}>(.*)</${name}>`).exec(text)![1]!;
  return {
    "s3.access-key-id": field("AccessKeyId"),
    "s3.secret-access-key": field("SecretAccessKey"),
    "s3.session-token": field("SessionToken"),
  };
}
