import { refuse } from "../refusal.js";

const ESCAPE = /\\(?:u([\da-fA-F]{4})|U([\da-fA-F]{8})|([01][0-7]{2})|([^]))|''|""/g;
const ESCAPED_CHARACTERS: Readonly<Record<string, string>> = {
  "0": "\0",
  b: "\b",
  n: "\n",
  r: "\r",
  t: "\t",
  Z: "\x1a",
  // These keep their backslash, for LIKE.
  "%": "\\%",
  _: "\\_",
};

/** The text of a string literal, which is given with its quotes. */
export function unescape(quoted: string): string {
  const quote = quoted.charAt(0);
  const decode = (all: string, unit?: string, point?: string, octal?: string, character?: string): string => {
    if (character !== undefined) return ESCAPED_CHARACTERS[character] ?? character;
    if (!all.startsWith("\\")) return all.startsWith(quote) ? quote : all;
    const code = octal === undefined ? parseInt(unit ?? point ?? "", 16) : parseInt(octal, 8);
    return code <= 0x10ffff ? String.fromCodePoint(code) : refuse(`the escape ${all}`);
  };
  const text = quoted.slice(1, -1).replace(ESCAPE, decode);
  return text.isWellFormed() ? text : refuse("a string with half of a surrogate pair");
}
