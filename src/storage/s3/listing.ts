import { ListObjectsV2Command, type ListObjectsV2CommandInput } from "@aws-sdk/client-s3";
import { StorageError } from "../../errors.js";
import { bucketAndKey } from "../locations.js";
import type { ListHint } from "../storage.js";
import type { Requests } from "./requests.js";

/** Each page's keys and, with a delimiter, its folders. */
async function* pages(
  requests: Requests,
  shown: string,
  input: ListObjectsV2CommandInput,
): AsyncGenerator<string[]> {
  for (let ContinuationToken: string | undefined; ;) {
    const page = await requests.send("list", shown, ({ client }) =>
      client.send(new ListObjectsV2Command({ ...input, ContinuationToken })),
    );
    yield [
      ...(page.Contents ?? []).flatMap(({ Key }) => Key ?? []),
      ...(page.CommonPrefixes ?? []).flatMap(({ Prefix }) => Prefix?.slice(0, -1) ?? []),
    ];
    if (page.IsTruncated === false) return;
    // Taken for whole, a listing that is not would show an old version as the newest.
    if (!page.NextContinuationToken)
      throw new StorageError("REQUEST_REFUSED", `Cannot list ${shown}: the answer is no whole S3 listing`);
    ContinuationToken = page.NextContinuationToken;
  }
}

export async function listFolder(requests: Requests, folder: string, hint: ListHint = {}): Promise<string[]> {
  const { Bucket, Key } = bucketAndKey(`${folder}/`);
  const { prefixes = [""], after, until } = hint;
  const StartAfter = after === undefined ? undefined : Key + after;
  const lists = prefixes.map(async (prefix) => {
    const names: string[] = [];
    const input = { Bucket, Prefix: Key + prefix, Delimiter: "/", StartAfter };
    for await (const keys of pages(requests, `${folder}/`, input)) {
      const found = keys.map((key) => key.slice(Key.length)).filter((name) => name !== "");
      names.push(...found);
      if (until && found.some(until)) break;
    }
    return names;
  });
  return (await Promise.all(lists)).flat();
}

export async function listLocations(requests: Requests, prefix: string): Promise<string[]> {
  const { Bucket, Key } = bucketAndKey(prefix);
  const locations: string[] = [];
  for await (const keys of pages(requests, prefix, { Bucket, Prefix: Key }))
    locations.push(...keys.filter((key) => !key.endsWith("/")).map((key) => `s3://${Bucket}/${key}`));
  return locations;
}
