// How a target is written, in every command: a name or pattern, after an optional prefix such as `team:`.

export const LONGEST_TARGET = 200;

/** `team:ml`, `team = ml` or `--team=ml`. The prefix comes in lower case, and the name may be empty. */
export function splitTarget(typed: string): { prefix: string | undefined; name: string } {
  const [, prefix, name = ""] = /^(?:-{0,2}(\w[\w.-]*)\s*[:=]\s*)?(.*)$/s.exec(typed.trim())!;
  return { prefix: prefix?.toLowerCase(), name };
}

/** `team ml`, `team: ml` or `--team ml` as the one word `team:ml`, if `word` is one of these prefixes. */
export function joinTarget(word: string, next: string, prefixes: string[]): string | undefined {
  const prefix = word.toLowerCase().replace(/^--|[:=]$/g, "");
  return prefixes.includes(prefix) ? `${prefix}:${next.replace(/^[:=]/, "")}` : undefined;
}
