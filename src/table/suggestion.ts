import { present } from "../errors.js";

/** The comparison is quadratic, and nobody types a longer name. */
const MAX_LENGTH = 100;

/** Swapping two neighbours counts as one edit. */
function editDistance(a: string, b: string): number {
  const rows = [Array.from({ length: b.length + 1 }, (_, column) => column)];
  const at = (row: number, column: number): number => present(rows[row]?.[column]);
  for (let i = 1; i <= a.length; i++) {
    const row = [i];
    rows.push(row);
    for (let j = 1; j <= b.length; j++) {
      const isSwap = i > 1 && j > 1 && a[i - 1] === b[j - 2] && a[i - 2] === b[j - 1];
      const replaced = isSwap ? at(i - 2, j - 2) + 1 : at(i - 1, j - 1) + Number(a[i - 1] !== b[j - 1]);
      row.push(Math.min(replaced, at(i - 1, j) + 1, at(i, j - 1) + 1));
    }
  }
  return at(a.length, b.length);
}

/** A sentence to append to an error, or nothing if no candidate is close to what was typed. */
export function suggestion(typed: string, candidates: readonly string[]): string {
  if (typed.length > MAX_LENGTH || candidates.includes(typed)) return "";
  const word = typed.toLowerCase();
  const maxEdits = word.length > 4 ? 2 : Number(word.length > 2);
  // Any two short names are one edit apart, so of those only a swap counts.
  const isReversed = (name: string): boolean =>
    word.length === 2 && name === word.slice(1) + word.slice(0, 1);
  const [best] = candidates
    .filter((name) => name.length <= MAX_LENGTH)
    .map((name) => ({ name, edits: editDistance(word, name.toLowerCase()) }))
    .filter(
      ({ name, edits }) =>
        edits <= maxEdits ||
        isReversed(name.toLowerCase()) ||
        (word.length > 2 && name.toLowerCase().startsWith(word)),
    )
    .sort((a, b) => a.edits - b.edits);
  return best ? ` Did you mean ${best.name}?` : "";
}
