// Spark's hash() and xxhash64(), which feed each value's hash into the next as its seed.
import xxhash from "xxhash-wasm";
import { sparkMurmur3 } from "../../util/murmur3.js";
import { numberOf } from "./numbers.js";

const SEED = 42;

function written(length: number, write: (bytes: Buffer) => void): Buffer {
  const bytes = Buffer.alloc(length);
  write(bytes);
  return bytes;
}

/** As Java's BigInteger has them: the fewest, with a sign, the highest first. */
function wideBytes(value: bigint): Buffer {
  let length = 1;
  while (BigInt.asIntN(8 * length, value) !== value) length++;
  return Buffer.from(
    BigInt.asUintN(8 * length, value)
      .toString(16)
      .padStart(2 * length, "0"),
    "hex",
  );
}

/** The first letter says what the rest is. Adding zero drops the sign of -0. */
function bytesOf(tagged: string): Buffer {
  const text = tagged.slice(1);
  switch (tagged[0]) {
    case "i":
      return written(4, (bytes) => bytes.writeInt32LE(Number(text)));
    case "l":
      return written(8, (bytes) => bytes.writeBigInt64LE(BigInt(text)));
    case "f":
      return written(4, (bytes) =>
        text.endsWith("nan") ? bytes.writeInt32LE(0x7fc00000) : bytes.writeFloatLE(numberOf(text) + 0),
      );
    case "d":
      return written(8, (bytes) =>
        text.endsWith("nan") ? bytes.writeInt32LE(0x7ff80000, 4) : bytes.writeDoubleLE(numberOf(text) + 0),
      );
    case "w":
      return wideBytes(BigInt(text));
    default:
      return Buffer.from(text, tagged.startsWith("b") ? "hex" : "utf8");
  }
}

/** It takes a JSON array of tagged values, in which a null stands for none. */
export async function hasher(): Promise<(values: string, name: string) => string> {
  const hashes = await xxhash();
  return (values, name) => {
    const parts = (JSON.parse(values) as (string | null)[]).filter((value) => value !== null).map(bytesOf);
    if (name === "hash") return String(parts.reduce((seed, bytes) => sparkMurmur3(bytes, seed), SEED));
    return String(
      BigInt.asIntN(
        64,
        parts.reduce((seed, bytes) => hashes.h64Raw(bytes, seed), BigInt(SEED)),
      ),
    );
  };
}
