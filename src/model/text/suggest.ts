import { distance } from "fastest-levenshtein";

/** Typing part of a name counts as more than one slip, and less than two. */
const PART_OF_NAME = 1.5;

/** Two neighbouring letters changed places: one slip, which edit distance counts as two. */
function isSwap(typed: string, name: string): boolean {
  const at = typed.split("").findIndex((letter, index) => letter !== name[index]);
  return (
    at >= 0 &&
    `${typed.slice(0, at)}${typed.charAt(at + 1)}${typed.charAt(at)}${typed.slice(at + 2)}` === name
  );
}

/** The known name that was most likely meant, if any is close. */
export function nearest(typed: string, known: Iterable<string>): string | undefined {
  const wanted = typed.slice(0, 100).toLowerCase();
  let best: string | undefined;
  let bestScore = Math.max(PART_OF_NAME, wanted.length / 3) + 0.1;
  for (const name of known) {
    const candidate = name.toLowerCase();
    const edits = isSwap(wanted, candidate) ? 1 : distance(wanted, candidate);
    const score = wanted.length >= 3 && candidate.includes(wanted) ? Math.min(edits, PART_OF_NAME) : edits;
    if (score < bestScore) [best, bestScore] = [name, score];
  }
  return best;
}

/** A sentence to append to an error, with its leading space; empty when nothing is close. */
export function didYouMean(typed: string, known: Iterable<string>): string {
  const name = nearest(typed, known);
  return name === undefined ? "" : ` Did you mean "${name}"?`;
}
