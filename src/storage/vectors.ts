import { damagedFile, decoding, withReferrer } from "../errors.js";
import type { ReadableDeletes } from "../table/files.js";
import { Positions } from "../table/positions.js";
import { decodeVectorBody, decodeVectorFrame } from "../table/vector-frame.js";
import { readEncryptedRange } from "./gcm-stream.js";
import { readTableFile, type Storage } from "./storage.js";

interface MaskedFile {
  readonly location: string;
  readonly recordCount: number | undefined;
  readonly vector: ReadableDeletes["vector"];
}

/** Twice the bitmap of the largest data file that can be read. */
const MAX_VECTOR_BYTES = 2 ** 30;

function checkPositions(positions: Positions, file: MaskedFile): Positions {
  const { cardinality = positions.size } = file.vector ?? {};
  if (positions.size !== cardinality) {
    throw new Error(`a deletion vector holds ${positions.size} positions, where ${cardinality} are recorded`);
  }
  if (positions.maximum >= (file.recordCount ?? Infinity)) {
    throw new Error(`a deletion vector points past the end of ${file.location}`);
  }
  return positions;
}

/** The deleted positions of a data file, checked against what the table's metadata says of them. */
export async function readVector(storage: Storage, file: MaskedFile): Promise<Positions> {
  const { vector } = file;
  if (!vector) return Positions.EMPTY;
  const { content, listedIn } = vector;
  if ("inlineBase64" in content) {
    const body = Buffer.from(content.inlineBase64, "base64");
    return decoding(`The inline deletion vector of ${file.location} in ${listedIn ?? "the log"}`, () =>
      checkPositions(decodeVectorBody(body), file),
    );
  }
  const { location, offset, frameLength: length, key } = content;
  if (length <= 0 || length > MAX_VECTOR_BYTES || !Number.isSafeInteger(offset + length)) {
    throw damagedFile(
      listedIn ?? `The entry of ${file.location}`,
      `it records a deletion vector of ${length} bytes at offset ${offset}, where one has at most 1 GiB`,
    );
  }
  try {
    const range = { offset, length };
    const frame = await (key
      ? readEncryptedRange(storage, location, key, range)
      : readTableFile(storage, location, range));
    return decoding(location, () => checkPositions(decodeVectorFrame(frame), file));
  } catch (error) {
    throw withReferrer(error, listedIn);
  }
}
