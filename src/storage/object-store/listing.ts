import { StorageError } from "../../errors.js";
import type { StoredFile } from "../../table/expiry.js";
import { bucketUri, objectName } from "../locations.js";
import type { ListHint } from "../storage.js";
import { StoreError } from "./failures.js";
import type { Requests } from "./requests.js";
import type { ListPage, ListRequest } from "./store.js";

async function* listPages(
  requests: Requests,
  shown: string,
  request: Omit<ListRequest, "pageToken">,
): AsyncGenerator<ListPage> {
  const isAsked = (key: string): boolean => key.startsWith(request.start.key);
  for (let pageToken: string | undefined; ;) {
    const page = await requests
      .send("list", shown, (store) => store.list({ ...request, pageToken }))
      .catch((error: unknown) => {
        const isMissing = error instanceof StoreError && error.failure.status === 404;
        throw isMissing ? new StoreError("list", shown, { ...error.failure, kind: "noBucket" }) : error;
      });
    // Taken for whole, a listing that is not would show an old version as the newest.
    if (!page || (pageToken !== undefined && page.nextPageToken === pageToken))
      throw new StorageError("REQUEST_REFUSED", `Cannot list ${shown}: the answer is no whole listing`);
    yield {
      ...page,
      files: page.files.filter(({ key }) => isAsked(key)),
      folders: page.folders.filter(isAsked),
    };
    pageToken = page.nextPageToken;
    if (pageToken === undefined) return;
  }
}

export async function listFolder(requests: Requests, folder: string, hint: ListHint = {}): Promise<string[]> {
  const { bucket, key: inside } = objectName(`${folder}/`);
  const { prefixes = [""], after, until } = hint;
  const afterKey = after === undefined ? undefined : inside + after;
  const lists = prefixes.map(async (prefix) => {
    const names: string[] = [];
    const request = { start: { bucket, key: inside + prefix }, isShallow: true, afterKey };
    for await (const { files, folders } of listPages(requests, `${folder}/`, request)) {
      const found = [...files.map(({ key }) => key), ...folders.map((key) => key.slice(0, -1))]
        .map((key) => key.slice(inside.length))
        .filter((name) => name > (after ?? ""));
      names.push(...found);
      if (until && found.some(until)) break;
    }
    return names;
  });
  return (await Promise.all(lists)).flat();
}

export async function listFiles(requests: Requests, prefix: string): Promise<StoredFile[]> {
  const found: StoredFile[] = [];
  const request = { start: objectName(prefix), isShallow: false, afterKey: undefined };
  for await (const { files } of listPages(requests, prefix, request))
    for (const { key, ...stat } of files)
      if (!key.endsWith("/")) found.push({ location: `${bucketUri(prefix)}/${key}`, ...stat });
  return found;
}
