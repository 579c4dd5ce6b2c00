// A table whose first commit is also its creation.
import { firstCommit } from "../../../storage/first-commit.js";
import type { Storage } from "../../../storage/storage.js";
import { headOf, type MetadataJson, parseMetadata, type TableMetadata } from "./metadata.js";
import type { MetadataKeeper } from "./metadata-file.js";
import { TablePaths } from "./table-paths.js";

export interface StagedTable {
  readonly metadata: TableMetadata;
  /** Returns false if the name is taken. */
  publish(json: MetadataJson): Promise<boolean>;
}

export function unbornKeeper(
  storage: Storage,
  location: string,
  name: string | undefined,
  staged: StagedTable,
): MetadataKeeper {
  const { metadata } = staged;
  const paths = new TablePaths(location, metadata);
  const file = { location, path: "", number: 0, digest: "", metadata, paths };
  return {
    location,
    name,
    isPinned: false,
    newest: () => Promise.resolve(file),
    locate: (recorded) => paths.locate(recorded),
    checkWritable: () => undefined,
    swap: (_, branch, prepare) =>
      firstCommit(storage, name ?? location, async (files) => {
        const json = { ...(await prepare(files)), "metadata-log": [] };
        const head = headOf(parseMetadata(json), branch);
        return (await staged.publish(json))
          ? { version: head?.sequenceNumber ?? 0, snapshotId: head?.id }
          : undefined;
      }),
  };
}
