import { createHash } from "node:crypto";
import { crc32 } from "node:zlib";
import {
  AbortMultipartUploadCommand,
  type CompletedPart,
  CompleteMultipartUploadCommand,
  CreateMultipartUploadCommand,
  DeleteObjectCommand,
  GetObjectCommand,
  HeadObjectCommand,
  ListObjectsV2Command,
  PutObjectCommand,
  UploadPartCommand,
} from "@aws-sdk/client-s3";
import { invalidOption, present } from "../../errors.js";
import { ownValue } from "../../util/json.js";
import { shownUri } from "../../util/secrets.js";
import { rangeHeader } from "../byte-ranges.js";
import type { ObjectName } from "../locations.js";
import type { Complaint, OpenStore, PartUploader } from "../object-store/store.js";
import { openClient } from "./client.js";

const KINDS: readonly (readonly [RegExp, Complaint["kind"]])[] = [
  [
    /^(SlowDown|InternalError|RequestTimeout|RequestTimeTooSkewed|ConditionalRequestConflict|OperationAborted|BadDigest|IncompleteBody)$/,
    "transient",
  ],
  [
    /^(ExpiredToken|InvalidToken.*|TokenRefreshRequired|CredentialsProviderError|TokenProviderError)$/,
    "denial",
  ],
  [/^NoSuchBucket$/, "noBucket"],
  [/Quota|StorageFull/, "noSpace"],
];

function complaintOf(error: unknown): Complaint {
  const { name = "", $metadata } = error as { name?: string; $metadata?: { httpStatusCode?: number } };
  return {
    // An answer can break off, or turn into an error, after its 200.
    status:
      name === "EndpointError"
        ? 400
        : ($metadata?.httpStatusCode ?? 0) < 300
          ? undefined
          : $metadata?.httpStatusCode,
    name,
    kind: KINDS.find(([names]) => names.test(name))?.[1],
    advice:
      name === "CredentialsProviderError"
        ? "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"
        : undefined,
  };
}

/** Those of S3 Express take no Content-MD5, and list only whole folders, in no order. */
function isDirectoryBucket(bucket: string): boolean {
  return /--xa?-s3$/.test(bucket);
}

function bodyOf(
  { bucket }: ObjectName,
  Body: Uint8Array,
): { Body: Uint8Array; ContentMD5?: string; ChecksumCRC32?: string } {
  if (!isDirectoryBucket(bucket))
    return { Body, ContentMD5: createHash("md5").update(Body).digest("base64") };
  const sum = Buffer.alloc(4);
  sum.writeUInt32BE(crc32(Body));
  return { Body, ChecksumCRC32: sum.toString("base64") };
}

function bucketUri(bucket: string): string {
  if (/^[\w.-]+$/.test(bucket)) return `s3://${bucket}`;
  throw invalidOption(
    bucket.startsWith("arn:")
      ? "Other engines cannot read a path that holds an ARN. Name the access point by its alias, or give it in s3.accessPoints"
      : `${shownUri(`s3://${bucket}`)} must have the form s3://bucket/path, without keys or a port`,
  );
}

export const openStore: OpenStore = async (options, access, agents) => {
  const { client, settings } = await openClient(options.s3, access.s3, agents);
  const encryption = { ServerSideEncryption: settings.encryption, SSEKMSKeyId: settings.kmsKeyId };
  const inBucket = (bucket: string): { Bucket: string; RequestPayer?: "requester" } => ({
    Bucket: ownValue(settings.accessPoints ?? {}, bucket) ?? bucket,
    RequestPayer: settings.requesterPays ? "requester" : undefined,
  });
  const at = ({ bucket, key }: ObjectName): { Bucket: string; Key: string } => ({
    ...inBucket(bucket),
    Key: key,
  });

  const large: PartUploader = {
    async start(name) {
      const ChecksumAlgorithm = isDirectoryBucket(name.bucket) ? "CRC32" : undefined;
      const input = { ...at(name), ...encryption, ChecksumAlgorithm } as const;
      return present((await client.send(new CreateMultipartUploadCommand(input))).UploadId);
    },
    async put(name, UploadId, PartNumber, bytes): Promise<CompletedPart> {
      const body = bodyOf(name, bytes);
      const { ETag } = await client.send(
        new UploadPartCommand({ ...at(name), UploadId, PartNumber, ...body }),
      );
      return { PartNumber, ETag, ChecksumCRC32: body.ChecksumCRC32 };
    },
    async finish(name, UploadId, parts) {
      const MultipartUpload = { Parts: parts as CompletedPart[] };
      await client.send(new CompleteMultipartUploadCommand({ ...at(name), UploadId, MultipartUpload }));
    },
    async abort(name, UploadId) {
      await client.send(new AbortMultipartUploadCommand({ ...at(name), UploadId }));
    },
  };

  return {
    settings: { s3: settings },
    large,
    bucketUri,
    complaintOf,
    async head(name) {
      const { ContentLength = 0, LastModified } = await client.send(new HeadObjectCommand(at(name)));
      return { sizeBytes: ContentLength, modifiedMs: LastModified?.getTime() ?? 0 };
    },
    async get(name, range, abortSignal) {
      const command = new GetObjectCommand({ ...at(name), Range: range && rangeHeader(range) });
      const { Body, ContentLength, ContentRange } = await client.send(command, { abortSignal });
      return {
        body: Body as AsyncIterable<Uint8Array>,
        length: ContentLength,
        isPartial: ContentRange !== undefined,
      };
    },
    async list({ start: { bucket, key }, isShallow, afterKey, pageToken }) {
      const from = isDirectoryBucket(bucket)
        ? { Prefix: key.replace(/[^/]*$/, "") }
        : { Prefix: key, StartAfter: afterKey };
      const input = {
        ...inBucket(bucket),
        ...from,
        Delimiter: isShallow ? "/" : undefined,
        ContinuationToken: pageToken,
      };
      const {
        Contents = [],
        CommonPrefixes = [],
        ...page
      } = await client.send(new ListObjectsV2Command(input));
      if (page.IsTruncated !== false && !page.NextContinuationToken) return undefined;
      return {
        files: Contents.map(({ Key = "/", Size = 0, LastModified }) => ({
          key: Key,
          sizeBytes: Size,
          modifiedMs: LastModified?.getTime() ?? Infinity,
        })),
        folders: CommonPrefixes.flatMap(({ Prefix }) => Prefix ?? []),
        nextPageToken: page.IsTruncated === false ? undefined : page.NextContinuationToken,
      };
    },
    async put(name, bytes, ifAbsent) {
      const IfNoneMatch = ifAbsent ? "*" : undefined;
      await client.send(
        new PutObjectCommand({ ...at(name), ...bodyOf(name, bytes), ...encryption, IfNoneMatch }),
      );
    },
    async delete(name) {
      await client.send(new DeleteObjectCommand(at(name)));
    },
    async secrets(hasAnswered) {
      // Until then, asking might search for them again.
      const known = hasAnswered ? await client.config.credentials().catch(() => undefined) : undefined;
      return [known?.secretAccessKey, known?.sessionToken];
    },
  };
};
