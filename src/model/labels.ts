/** The ways to name several pipelines at once, as in `team:ml` and `tag:tier1`. */
export const LABEL_KINDS = ["team", "tag"] as const;
export type LabelKind = (typeof LABEL_KINDS)[number];

/** A pipeline, or something about one. */
export interface Labelled {
  team?: string | null | undefined;
  tags?: readonly string[] | undefined;
}

export function isLabelKind(word: string): word is LabelKind {
  return LABEL_KINDS.some((kind) => kind === word);
}

export function labelsOf({ team, tags = [] }: Labelled, kind: LabelKind): readonly string[] {
  if (kind === "tag") return tags;
  return team ? [team] : [];
}
