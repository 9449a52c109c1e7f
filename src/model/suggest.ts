import { distance } from "fastest-levenshtein";

/** The known name that was most likely meant, if any is close. */
export function nearest(typed: string, known: Iterable<string>): string | undefined {
  const wanted = typed.slice(0, 100).toLowerCase();
  let best: string | undefined;
  let bestScore = Math.max(2, wanted.length / 3) + 0.1;
  for (const name of known) {
    const candidate = name.toLowerCase();
    const edits = distance(wanted, candidate);
    const score = wanted.length >= 3 && candidate.includes(wanted) ? Math.min(edits, 1.5) : edits;
    if (score < bestScore) [best, bestScore] = [name, score];
  }
  return best;
}

/** A sentence to append to an error, with its leading space; empty when nothing is close. */
export function didYouMean(typed: string, known: Iterable<string>): string {
  const name = nearest(typed, known);
  return name === undefined ? "" : ` Did you mean "${name}"?`;
}
