// The messages between the Python package and its engine. Each is two 32-bit lengths, JSON, and a body of Arrow's IPC stream.
import type { Writable } from "node:stream";
import { present } from "../errors.js";
import { sum } from "../util/collections.js";

const PREFIX_BYTES = 8;

export interface Frame {
  readonly header: string;
  readonly body: Buffer;
}

export async function* readFrames(input: AsyncIterable<Buffer>): AsyncGenerator<Frame> {
  // Each part has a buffer of its own, since Arrow needs its arrays aligned.
  let parts = [Buffer.allocUnsafeSlow(PREFIX_BYTES)];
  let [part, filled] = [0, 0];
  for await (const chunk of input) {
    for (let at = 0; at < chunk.length || filled === parts[part]?.length;) {
      const into = present(parts[part]);
      const copied = chunk.copy(into, filled, at);
      at += copied;
      if ((filled += copied) < into.length) continue;
      if (part === 0)
        parts.push(...[0, 4].map((offset) => Buffer.allocUnsafeSlow(into.readUInt32LE(offset))));
      [part, filled] = [part + 1, 0];
      const [, header, body] = parts;
      if (part < parts.length || !header || !body) continue;
      yield { header: header.toString(), body };
      [parts, part] = [[Buffer.allocUnsafeSlow(PREFIX_BYTES)], 0];
    }
  }
}

export function writeFrame(output: Writable, json: string, body: readonly Uint8Array[] = []): void {
  const [prefix, header] = [Buffer.alloc(PREFIX_BYTES), Buffer.from(json)];
  prefix.writeUInt32LE(header.length);
  prefix.writeUInt32LE(
    sum(body, ({ length }) => length),
    4,
  );
  output.cork();
  for (const piece of [prefix, header, ...body]) output.write(piece);
  output.uncork();
}
