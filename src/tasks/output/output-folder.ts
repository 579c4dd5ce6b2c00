// Where new data files are made, and their way from there into the table.
import { mkdir, rm, symlink } from "node:fs/promises";
import path from "node:path";
import type { Session } from "../../duckdb/session.js";
import { encryptFile } from "../../parquet/encryption/encrypt.js";
import { onDisk } from "../../storage/local.js";
import { checkNameable, hasBackslash } from "../../storage/locations.js";
import type { OwnedFiles } from "../../storage/owned-files.js";
import { FileKey } from "../../table/file-key.js";
import { locationIn } from "../../table/file-placement.js";
import type { NewFile } from "../../table/files.js";
import type { WriteLayout } from "../../table/snapshot.js";

export type PublishedFile = Pick<NewFile, "location" | "sizeBytes" | "key">;

export interface OutputFolder {
  /** On the local disk, and by a name that DuckDB can write to. */
  readonly path: string;
  /** Moves a finished file from it into the table. */
  publish(name: string, sizeBytes: number): Promise<PublishedFile>;
}

/** DuckDB would take a backslash for a slash, and write into another folder. */
async function nameForDuckDb(session: Session, folder: string): Promise<string> {
  if (!hasBackslash(folder)) return folder;
  // What could not be read is not written.
  checkNameable(folder);
  const link = session.tempFile("");
  await onDisk("create", link, () => symlink(folder, link));
  return link;
}

export function withOutputFolder<T>(
  session: Session,
  owned: OwnedFiles,
  layout: WriteLayout,
  work: (folder: OutputFolder) => Promise<T>,
): Promise<T> {
  return owned.storage.withScratchFolder(layout.folder, async (scratch) => {
    const publish = async (name: string, sizeBytes: number): Promise<PublishedFile> => {
      const location = locationIn(layout, name);
      await owned.publish(path.join(scratch, name), location, sizeBytes, session.signal);
      return { location, sizeBytes };
    };
    const { dataKeyBytes } = layout;
    if (dataKeyBytes === undefined) return work({ path: await nameForDuckDb(session, scratch), publish });

    // A local table's scratch folder lies in the table, where no plaintext may.
    const plain = session.tempFile("");
    const publishEncrypted = async (name: string): Promise<PublishedFile> => {
      const [file, key] = [path.join(plain, name), FileKey.generate(dataKeyBytes)];
      const sizeBytes = await encryptFile(file, path.join(scratch, name), key, session.signal);
      await onDisk("delete", file, () => rm(file));
      return { ...(await publish(name, sizeBytes)), key };
    };
    await onDisk("create", plain, () => mkdir(plain));
    try {
      return await work({ path: plain, publish: publishEncrypted });
    } finally {
      await rm(plain, { recursive: true, force: true });
    }
  });
}
