// ZeroMQ's base 85: five characters for four bytes.
const ALPHABET = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#";

/** The length must be a multiple of four. */
export function encodeZ85(bytes: Buffer): string {
  let text = "";
  for (let offset = 0; offset < bytes.length; offset += 4) {
    const word = bytes.readUInt32BE(offset);
    for (let place = 4; place >= 0; place--) text += ALPHABET.charAt(Math.floor(word / 85 ** place) % 85);
  }
  return text;
}

export function decodeZ85(given: string): Buffer {
  if (given.length % 5 !== 0) throw new Error("Z85 text is cut short");
  // Rust writers start a short last group with a # for each byte that it lacks, which no whole group does.
  const lacking = /^#{0,3}/.exec(given.slice(-5))?.[0].length ?? 0;
  const text = given.slice(0, -5) + "0".repeat(lacking) + given.slice(-5).slice(lacking);
  const bytes = Buffer.alloc((text.length / 5) * 4);
  for (let group = 0; group < text.length / 5; group++) {
    let word = 0;
    for (const character of text.slice(group * 5, group * 5 + 5)) {
      const digit = ALPHABET.indexOf(character);
      if (digit < 0) throw new Error(`Z85 text cannot hold "${character}"`);
      word = word * 85 + digit;
    }
    if (word >= 2 ** 32) throw new Error("Z85 text is out of range");
    bytes.writeUInt32BE(word, group * 4);
  }
  return lacking === 0 ? bytes : Buffer.concat([bytes.subarray(0, -4), bytes.subarray(lacking - 4)]);
}
