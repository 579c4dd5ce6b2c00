// Java's regular expressions, rewritten for RE2, which takes time in proportion to the text.
import { present } from "../../../errors.js";

const LINE_ENDS = String.raw`\n\r\x{85}\x{2028}\x{2029}`;
/** Java's \s has the vertical tab, and RE2's does not. */
const CLASSES: Readonly<Record<string, string>> = { d: "0-9", w: "0-9A-Za-z_", s: String.raw` \t-\r` };
const CONTROLS: Readonly<Record<string, string>> = { t: "\t", n: "\n", r: "\r", f: "\f" };
/** RE2 rejects a pattern whose nested counts multiply to more. */
const MAX_REPEATS = 1000;

/** Java's POSIX classes are ASCII. Its Unicode ones grow with each version. */
const NAMED: Readonly<Record<string, string>> = {
  ...{ Lower: "a-z", Upper: "A-Z", Alpha: "A-Za-z", Digit: "0-9", Alnum: "0-9A-Za-z", XDigit: "0-9A-Fa-f" },
  ...{
    ASCII: String.raw`\x00-\x7F`,
    Punct: "!-/:-@\\[-`{-~",
    Space: String.raw` \t-\r`,
    Cntrl: String.raw`\x00-\x1F\x7F`,
  },
  ...Object.fromEntries("L Lu Ll M N Nd P Z Zs Sc".split(" ").map((name) => [name, `\\p{${name}}`])),
};

const ESCAPE = String.raw`\\u[\da-fA-F]{4}|\\x[\da-fA-F]{2}|\\[^]`;
const PIECE = new RegExp(
  String.raw`\\[pP]\{\w+\}|${ESCAPE}|\[(?:\\[^]|[^\]\\])*\]|\(\?:|(?:[*+?]|\{\d+(?:,\d*)?\})\??|[^]`,
  "gu",
);
const CLASS_PIECE = new RegExp(String.raw`\\[dws]|\\p\{\w+\}|(${ESCAPE}|[^])(?:-(${ESCAPE}|[^]))?`, "gu");

export interface Regexp {
  /** For RE2. It has the same groups. */
  readonly source: string;
  readonly groups: number;
  readonly canBeEmpty: boolean;
  /** Whether it can match only at the start. */
  readonly isAnchored: boolean;
  /** Whether it has `^` or `\b`, which look at what comes before a match. */
  readonly looksBack: boolean;
  /** A pattern for the texts on which RE2 may differ. */
  readonly unsafeTexts: string | undefined;
}

type Refuse = (piece: string) => never;

export function exactly(code: number): string {
  return `\\x{${code.toString(16)}}`;
}

/** The code point that a piece stands for, if it is one character or an escape of one. */
function codeOf(piece: string): number | undefined {
  if (!piece.startsWith("\\")) return piece.codePointAt(0);
  if (piece.length > 3) {
    const code = parseInt(piece.slice(2), 16);
    return code < 0xd800 || code > 0xdfff ? code : undefined;
  }
  return (/^\\[^\dA-Za-z]$/u.test(piece) ? piece.slice(1) : CONTROLS[piece.slice(1)])?.codePointAt(0);
}

/** Java ignores the case of ASCII letters only. */
function range(low: number, high: number, ignoresCase: boolean): string {
  const others = (ignoresCase ? [65, 97] : []).flatMap((first) => {
    const [from, to] = [Math.max(low, first), Math.min(high, first + 25)];
    return from <= to ? [`${exactly(from ^ 32)}-${exactly(to ^ 32)}`] : [];
  });
  return `${exactly(low)}-${exactly(high)}${others.join("")}`;
}

function namedClass(piece: string, ignoresCase: boolean, refusePiece: Refuse): string {
  if (piece.length === 2) return present(CLASSES[piece.slice(1).toLowerCase()]);
  const name = piece.slice(3, -1);
  return Object.hasOwn(NAMED, name) && !ignoresCase ? present(NAMED[name]) : refusePiece(piece);
}

function characterClass(piece: string, ignoresCase: boolean, refusePiece: Refuse): string {
  const negation = piece.startsWith("[^") ? "^" : "";
  const body = piece.slice(1 + negation.length, -1);
  // Java nests and intersects classes.
  if (body === "" || /\[|&&/.test(body.replace(/\\[^]/gu, "_"))) refusePiece(piece);
  const members = body.replace(CLASS_PIECE, (all, from?: string, to?: string) => {
    if (from === undefined) return namedClass(all, ignoresCase, refusePiece);
    const [low = refusePiece(piece), high = refusePiece(piece)] = [codeOf(from), codeOf(to ?? from)];
    // Java can match half of a surrogate pair with a range that spans them.
    if (high < low || (low < 0xd800 && high > 0xdfff)) refusePiece(piece);
    return range(low, high, ignoresCase);
  });
  return `[${negation}${members}]`;
}

function single(piece: string, flags: string, refusePiece: Refuse): string {
  const ignoresCase = flags.includes("i");
  if (piece === ".") return flags.includes("s") ? "(?s:.)" : `[^${LINE_ENDS}]`;
  if (piece.startsWith("[") && piece.length > 1) return characterClass(piece, ignoresCase, refusePiece);
  if (/^\\([dws]$|p\{)/i.test(piece))
    return `[${/^\\[A-Z]/.test(piece) ? "^" : ""}${namedClass(piece, ignoresCase, refusePiece)}]`;
  const code = (/^[[{)]$/.test(piece) ? undefined : codeOf(piece)) ?? refusePiece(piece);
  return `[${range(code, code, ignoresCase)}]`;
}

interface Part {
  readonly source: string;
  readonly canBeEmpty: boolean;
  /** The most that anything in it is repeated. */
  readonly repeats: number;
}

const ASSERTIONS: Readonly<Record<string, string>> = {
  "^": "^",
  "\\A": "^",
  $: "\\z",
  "\\z": "\\z",
  "\\b": "\\b",
};
const MAX_NESTING = 50;

class Rewriter {
  groups = 0;
  #place = 0;

  constructor(
    private readonly pieces: readonly string[],
    private readonly flags: string,
    private readonly isTest: boolean,
    private readonly refusePiece: Refuse,
  ) {}

  whole(): Part {
    const part = this.#alternatives(0);
    return this.#place === this.pieces.length ? part : this.refusePiece(")");
  }

  #accept(piece: string): boolean {
    const isNext = this.pieces[this.#place] === piece;
    this.#place += Number(isNext);
    return isNext;
  }

  #alternatives(depth: number): Part {
    const branches: Part[][] = [];
    do {
      const parts: Part[] = [];
      while (!/^[|)]?$/.test(this.pieces[this.#place] ?? "")) parts.push(this.#repeated(depth));
      branches.push(parts);
    } while (this.#accept("|"));
    return {
      source: branches.map((parts) => parts.map(({ source }) => source).join("")).join("|"),
      canBeEmpty: branches.some((parts) => parts.every(({ canBeEmpty }) => canBeEmpty)),
      repeats: branches.flat().reduce((most, { repeats }) => Math.max(most, repeats), 1),
    };
  }

  #repeated(depth: number): Part {
    const groupsBefore = this.groups;
    const part = this.#single(depth);
    const quantifier = this.pieces[this.#place] ?? "";
    if (!/^([*+?]|\{\d)/.test(quantifier)) return part;
    this.#place++;
    const [least = Number(quantifier.startsWith("+")), most = least] =
      quantifier.match(/\d+/g)?.map(Number) ?? [];
    const repeats = part.repeats * Math.max(most, 1);
    // The two end a loop that matches nothing in different ways, and Java keeps a group that it has backed out of.
    const isLoop = !quantifier.startsWith("?");
    const isDoubtful = !this.isTest && (part.canBeEmpty || (isLoop && this.groups > groupsBefore + 1));
    if (most < least || repeats > MAX_REPEATS || /\b0\d/.test(quantifier) || isDoubtful)
      this.refusePiece(quantifier);
    return { source: part.source + quantifier, canBeEmpty: least === 0 || part.canBeEmpty, repeats };
  }

  #single(depth: number): Part {
    const piece = this.pieces[this.#place++] ?? "";
    if (/^([*+?]|\{\d)/.test(piece) || depth > MAX_NESTING) this.refusePiece(piece);
    if (Object.hasOwn(ASSERTIONS, piece))
      return { source: present(ASSERTIONS[piece]), canBeEmpty: true, repeats: 1 };
    if (piece !== "(" && piece !== "(?:")
      return { source: single(piece, this.flags, this.refusePiece), canBeEmpty: false, repeats: 1 };
    this.groups += Number(piece === "(");
    const inner = this.#alternatives(depth + 1);
    return this.#accept(")") ? { ...inner, source: `${piece}${inner.source})` } : this.refusePiece("(");
  }
}

/**
 * Java's `$` also matches before a last line end, which RE2 cannot look ahead at. Where only a yes or no is asked for
 * (`isTest`), a `$` that ends the pattern may take that line end in.
 */
export function rewriteRegexp(pattern: string, isTest: boolean, refusePiece: Refuse): Regexp {
  const [prefix = "", flags = ""] = /^\(\?([is]{1,2})\)/.exec(pattern) ?? [];
  const pieces: string[] = pattern.slice(prefix.length).match(PIECE) ?? [];
  const rewriter = new Rewriter(pieces, flags, isTest, refusePiece);
  const { source, canBeEmpty } = rewriter.whole();
  const takesLineEnd = isTest && pieces.length > 0 && pieces.indexOf("$") === pieces.length - 1;
  const unsafe = [
    pieces.includes("$") && (takesLineEnd ? String.raw`\r\n\z` : String.raw`[${LINE_ENDS}]\z`),
    // Up to Java 18, any letter counts as part of a word.
    pieces.includes("\\b") && String.raw`[^\x00-\x7F]`,
  ].filter(Boolean);
  return {
    source: takesLineEnd ? source.replace(/\\z$/, String.raw`[${LINE_ENDS}]?\z`) : source,
    groups: rewriter.groups,
    canBeEmpty,
    isAnchored: pieces[0] === "^" && !pieces.includes("|"),
    looksBack: pieces.some((piece) => ["^", "\\A", "\\b"].includes(piece)),
    unsafeTexts: unsafe.join("|") || undefined,
  };
}
