import { CommitUnknownError, tableExists } from "../errors.js";
import type { CommitOutcome } from "../table/change-set.js";
import { OwnedFiles } from "./owned-files.js";
import { type Storage, UnclearWriteError } from "./storage.js";

/** The commit that creates a table with its rows. `create` writes its files, and gives no version if the name is taken. */
export async function firstCommit(
  storage: Storage,
  name: string,
  create: (files: OwnedFiles) => Promise<{ version: number; snapshotId?: bigint } | undefined>,
): Promise<CommitOutcome> {
  const files = new OwnedFiles(storage);
  try {
    const made = await create(files);
    if (!made) throw tableExists(name);
    files.release();
    return { status: "committed", snapshotId: undefined, ...made, bytesWritten: files.bytesWritten };
  } catch (error) {
    if (!(error instanceof CommitUnknownError || error instanceof UnclearWriteError)) throw error;
    files.release();
    return { status: "unknown", reason: error.message, cause: error };
  } finally {
    await files.discard();
  }
}
