import { hash } from "node:crypto";
import { z } from "zod";
import { Refusal } from "./errors.ts";

/** A record's fields as a form shows them. */
export type FieldText = Record<string, string | undefined>;

/** A fingerprint of each field's value when its form was opened. The values themselves would not fit a form's metadata. */
export type Seen = Record<string, string>;

/** For the metadata of a form that edits something. */
export const editMetadata = z.object({ seen: z.record(z.string(), z.string()).optional() });

const fingerprint = (text = ""): string =>
  hash("sha1", text.replaceAll("\r\n", "\n").trim(), "base64url").slice(0, 12);

export function seenIn(shown: FieldText): Seen {
  return Object.fromEntries(Object.entries(shown).map(([field, text]) => [field, fingerprint(text)]));
}

/** Two people changed the same fields. A form that takes on `seen` may then save over the other's values. */
export class EditConflict extends Refusal {
  readonly seen: Seen;

  constructor(theirs: FieldText) {
    const problems = Object.entries(theirs).map(([field, text]) => [
      field,
      `Someone changed this while this form was open, so nothing was saved. Submit again to replace their value.\n${text ? `They saved:\n${text}` : "They left it empty."}`,
    ]);
    super("conflict", "Someone changed this while the form was open.", Object.fromEntries(problems));
    this.seen = seenIn(theirs);
  }
}

/**
 * The fields to save: those that the person changed. Call it under the record's lock, with `current` as the form would
 * show it now. Without `seen`, as from the API, every field given counts as changed.
 */
export function editedFields<Typed extends object>(
  typed: Typed,
  seen: Seen | undefined,
  current: FieldText,
): Partial<Typed> {
  if (!seen) return typed;
  const edited = Object.entries(typed).filter(([field, text]) => fingerprint(text) !== seen[field]);
  const conflicts = edited.filter(
    ([field, text]) =>
      field in seen && ![seen[field], fingerprint(text)].includes(fingerprint(current[field])),
  );
  if (conflicts.length > 0)
    throw new EditConflict(Object.fromEntries(conflicts.map(([field]) => [field, current[field]])));
  return Object.fromEntries(edited) as Partial<Typed>;
}
