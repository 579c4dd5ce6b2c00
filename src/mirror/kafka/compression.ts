// The codecs that the Kafka client lacks: zstd on Node 20, and snappy as Java's producer frames it.
import type * as Kafka from "@platformatic/kafka";
import snappy from "snappyjs";
import { InvalidInputError, messageOf } from "../../errors.js";
import { BufferCursor } from "../../sources/byte-cursor.js";
import { loadZstd } from "../../sources/zstd.js";

/** Two versions of four bytes follow it, and then blocks, each after its length. */
const XERIAL_MAGIC = Buffer.from("\x82SNAPPY\0", "latin1");

function unsnappy(stored: Buffer): Buffer {
  if (!stored.subarray(0, XERIAL_MAGIC.length).equals(XERIAL_MAGIC)) return snappy.uncompress(stored);
  const [input, blocks] = [new BufferCursor(stored.subarray(XERIAL_MAGIC.length + 8)), [] as Buffer[]];
  while (input.remaining > 0) blocks.push(snappy.uncompress(input.take(input.take(4).readUInt32BE())));
  return Buffer.concat(blocks);
}

export async function addCodecs({ compressionsAlgorithms: codecs }: typeof Kafka): Promise<void> {
  const unzstd = await loadZstd();
  const own = {
    snappy: unsnappy,
    ...(!codecs.zstd.available && {
      zstd: (stored: Buffer) => Buffer.concat([...unzstd(new BufferCursor(stored))]),
    }),
  };
  for (const [name, expand] of Object.entries(own)) {
    const decompressSync = (stored: Buffer): Buffer => {
      try {
        return expand(stored);
      } catch (error) {
        throw new InvalidInputError(
          "INVALID_SOURCE",
          `A batch of records is not ${name}: ${messageOf(error)}`,
        );
      }
    };
    Object.assign(codecs[name as keyof typeof own], { decompressSync });
  }
}
