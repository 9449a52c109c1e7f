export type ReasonKind =
  | "slot"
  | "parents"
  | "parent"
  | "pause"
  /** An outside alert holds it. */
  | "alert"
  /** Left out of a rerun. */
  | "held"
  | "limit"
  | "retry"
  /** For an event, an approval or an observed job. */
  | "waiting"
  | "queue"
  | "running"
  | "failed"
  | "stale"
  | "ended"
  | "more";

/** One line of an answer to "why?", with the lines that explain it in turn. */
export interface Reason {
  kind: ReasonKind;
  text: string;
  runId?: number | undefined;
  task?: string | undefined;
  incidentId?: number | undefined;
  /** When it ends by itself. Left out of the text, to be shown in the reader's zone. */
  until?: Date | undefined;
  causes: Reason[];
}

export function because(kind: ReasonKind, text: string, rest: Partial<Reason> = {}): Reason {
  return { kind, text, causes: [], ...rest };
}

const MOST_LINES = 4;

/** Explains the first few, and counts the rest. */
export async function firstFew<Item>(
  items: Item[],
  explain: (item: Item) => Reason | Promise<Reason>,
): Promise<Reason[]> {
  const causes: Reason[] = [];
  for (const item of items.slice(0, MOST_LINES)) causes.push(await explain(item));
  if (items.length > MOST_LINES) causes.push(because("more", `and ${items.length - MOST_LINES} more`));
  return causes;
}
