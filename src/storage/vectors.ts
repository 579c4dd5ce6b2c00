import { decoding } from "../errors.js";
import type { VectorPlace } from "../table/files.js";
import { Positions } from "../table/positions.js";
import { decodeVectorBody, decodeVectorFrame } from "../table/vector-frame.js";
import { readTableFile, type Storage } from "./storage.js";

/** The deleted positions of a data file, checked against what the table's metadata says of them. */
export async function readVector(
  storage: Storage,
  file: {
    readonly location: string;
    readonly recordCount: number | undefined;
    readonly vector: VectorPlace | undefined;
  },
): Promise<Positions> {
  if (!file.vector) return Positions.EMPTY;
  const { content, cardinality } = file.vector;
  const checked = (positions: Positions): Positions => {
    if (positions.size !== cardinality) {
      throw new Error(
        `a deletion vector holds ${positions.size} positions, where ${cardinality} are recorded`,
      );
    }
    if (positions.maximum >= (file.recordCount ?? Infinity)) {
      throw new Error(`a deletion vector points past the end of ${file.location}`);
    }
    return positions;
  };
  if ("inlineBase64" in content) {
    const body = Buffer.from(content.inlineBase64, "base64");
    return decoding(`The inline deletion vector of ${file.location}`, () => checked(decodeVectorBody(body)));
  }
  const frame = await readTableFile(storage, content.location, {
    offset: content.offset,
    length: content.frameLength,
  });
  return decoding(content.location, () => checked(decodeVectorFrame(frame)));
}
