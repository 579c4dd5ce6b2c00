// Which encoding a file's bytes are in.
import { optionName, unreadable } from "./read-options.js";

export const UTF_8 = "utf-8";
export const ENCODING_ADVICE = `Give ${optionName("encoding")}, such as windows-1252, windows-1250, windows-1251, macintosh, cp850 or shift_jis`;

const MARKS = { "\xEF\xBB\xBF": UTF_8, "\xFF\xFE": "utf-16le", "\xFE\xFF": "utf-16be" };

/** What does not occur in Western text, as its bytes read in Latin-1. */
const NOT_WINDOWS_1252 = new RegExp(
  [
    // Unassigned.
    /[\x81\x8D\x8F\x90\x9D]/,
    // UTF-8, but for the French accent before a spaced quotation mark.
    /[\xC2-\xC5\xD0\xD1][\x80-\xBF]|[\xE0-\xEF](?!\xA0\xBB)[\x80-\xBF]{2}|\xF0[\x80-\xBF]{3}/,
    // A word in another script.
    /[\x80-\x9F\xA1-\xFF]{4}/,
    // A symbol inside a word, which is a letter in the code pages of DOS, the Mac and Central Europe.
    /[A-Za-z][\x80\x82-\x84\x86-\x8C\x8E\x94\x98\x9F\xA1-\xA5\xA7\xA8\xAF\xB3\xB9\xBE\xBF][a-z]/,
    // The same at a word's end, as in José or Paweł, and at its start, as in Łukasz.
    /[a-z][\x82\x83\x87\x88\x8A\x8C\x8E\x9F\xA1\xA2\xBF]|[aeiouy]\xB3|\xA3[aeiouy\xF3]/,
  ]
    .map(({ source }) => source)
    .join("|"),
);
const LONGEST_SIGN = 4;

export function markedEncoding(head: Buffer): string | undefined {
  const start = head.toString("latin1", 0, 3);
  return Object.entries(MARKS).find(([mark]) => start.startsWith(mark))?.[1];
}

/** Without a mark, UTF-16 shows in the zero bytes of its first line's ASCII characters. */
export function unmarkedUtf16(head: Buffer): string | undefined {
  const sample = head.subarray(0, 4096);
  const lineEnd = sample.toString("latin1").search(/[\r\n]/);
  if (!sample.subarray(0, lineEnd < 0 ? undefined : lineEnd + 2).includes(0)) return undefined;
  const zerosAt = (parity: number): number =>
    sample.filter((byte, at) => byte === 0 && at % 2 === parity).length;
  return zerosAt(1) >= zerosAt(0) ? "utf-16le" : "utf-16be";
}

export async function isAllUtf8(
  chunks: AsyncIterable<Buffer> | Iterable<Buffer>,
  isWhole: boolean,
): Promise<boolean> {
  const decoder = new TextDecoder(UTF_8, { fatal: true });
  const accepts = (chunk?: Buffer): boolean => {
    try {
      decoder.decode(chunk, { stream: chunk !== undefined });
      return true;
    } catch {
      return false;
    }
  };
  for await (const chunk of chunks) if (!accepts(chunk)) return false;
  return !isWhole || accepts();
}

export function countLineEnds(text: string): number {
  return text.match(/\r\n?|\n/g)?.length ?? 0;
}

/** Any bytes decode as Windows-1252, so those that would make no sense in it are refused. */
export async function requireWindows1252(chunks: AsyncIterable<Buffer>, file: string): Promise<string> {
  let line = 1;
  let carried = "";
  for await (const chunk of chunks) {
    const text = carried + chunk.toString("latin1");
    const at = text.search(NOT_WINDOWS_1252);
    line += countLineEnds(at < 0 ? text : text.slice(0, at)) - countLineEnds(carried);
    if (at >= 0)
      throw unreadable(
        file,
        `it is not all UTF-8, and line ${line} does not look like Windows-1252. ${ENCODING_ADVICE}`,
      );
    carried = text.slice(-LONGEST_SIGN);
  }
  return "windows-1252";
}
