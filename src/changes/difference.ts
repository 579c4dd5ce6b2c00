// The rows that a commit took out of files, and those that it put in.
import { present } from "../errors.js";
import { readVector } from "../storage/vectors.js";
import { mapConcurrently } from "../table/collections.js";
import type { FileChange } from "../table/feed.js";
import { Positions } from "../table/positions.js";
import { openFile, type Reader, type Selection } from "./selection.js";

export interface Difference {
  readonly lost: readonly Selection[];
  readonly gained: readonly Selection[];
}

function allRows(count: number): Positions {
  const positions = new Uint32Array(count);
  for (let position = 0; position < count; position++) positions[position] = position;
  return Positions.of(positions);
}

async function differenceIn(reader: Reader, { before, after }: FileChange): Promise<Difference> {
  const file = await openFile(reader, present(before ?? after));
  const hiddenIn = async (side: FileChange["before"]): Promise<Positions> =>
    side ? readVector(reader.storage, { ...file, vector: side.vector }) : allRows(file.recordCount);
  const [hiddenBefore, hiddenAfter] = [await hiddenIn(before), await hiddenIn(after)];
  return {
    lost: [{ file, rows: hiddenAfter.minus(hiddenBefore) }],
    // A vector can shrink, as when a table is restored.
    gained: [{ file, rows: hiddenBefore.minus(hiddenAfter) }],
  };
}

export async function differenceOf(reader: Reader, files: readonly FileChange[]): Promise<Difference> {
  const parts = await mapConcurrently(files, (change) => differenceIn(reader, change));
  const gather = (side: keyof Difference): Selection[] =>
    parts.flatMap((part) => part[side]).filter(({ rows }) => rows.size > 0);
  return { lost: gather("lost"), gained: gather("gained") };
}
