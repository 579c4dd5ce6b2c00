import type { MirrorMode } from "../types.js";

/** A table without a replica identity must not publish updates and deletes, or PostgreSQL would refuse them to everyone. */
export function publicationOf(job: string, mode: MirrorMode): string {
  return mode === "append" ? `${job}_inserts` : job;
}
