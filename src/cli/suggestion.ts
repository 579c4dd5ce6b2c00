import { present } from "../errors.js";

const MAX_EDITS = 2;

function editDistance(a: string, b: string): number {
  let above = Array.from({ length: b.length + 1 }, (_, column) => column);
  for (let i = 0; i < a.length; i++) {
    const row = [i + 1];
    for (let j = 0; j < b.length; j++) {
      const substitution = present(above[j]) + (a[i] === b[j] ? 0 : 1);
      row.push(Math.min(substitution, present(above[j + 1]) + 1, present(row[j]) + 1));
    }
    above = row;
  }
  return present(above.at(-1));
}

/** A sentence to append to an error, or nothing if no candidate is close to what was typed. */
export function suggestion(typed: string, candidates: readonly string[]): string {
  const word = typed.toLowerCase();
  const [best] = candidates
    .map((name) => ({ name, edits: editDistance(word, name) }))
    .filter(({ name, edits }) => edits <= MAX_EDITS || (word.length > 2 && name.startsWith(word)))
    .sort((a, b) => a.edits - b.edits);
  return best ? ` Did you mean ${best.name}?` : "";
}
