import { murmur3 } from "../../util/murmur3.js";
import type { EncodedKeys } from "../encoded-keys.js";

export function hashesOf({ bytes, offsets }: Pick<EncodedKeys, "bytes" | "offsets">): Uint32Array {
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const hashes = new Uint32Array(offsets.length - 1);
  for (let key = 0; key < hashes.length; key++)
    hashes[key] = murmur3(view, offsets[key] ?? 0, offsets[key + 1] ?? 0);
  return hashes;
}
