import type { Counts, Standing } from "../../src/reports/counts.ts";
import type {
  UpcomingDeadline,
  DeadlinesAhead,
  DeadlineTotals,
} from "../../src/alerts/tables/deadlines/reported.ts";
import { stateEmoji, stateWord } from "../run-text.ts";
import { type Absent, bold, dateTime, join, lines, md, type Mrkdwn, type Text, time } from "../text.ts";
import { count, firstFew, plural } from "../../src/model/text/words.ts";

const UNPLANNED = {
  overdue: ["⚠️", "not started"],
  paused: ["⏸️", "paused"],
  toCome: ["🗓️", "to come"],
} as const;

/** Worst first. */
const UNSUCCESSFUL: Standing[] = [
  "failed",
  "blocked",
  "overdue",
  "running",
  "queued",
  "waiting",
  "paused",
  "cancelled",
  "skipped",
  "toCome",
];

function emojiAndWord(standing: Standing): readonly [string, string] {
  if (standing === "overdue" || standing === "paused" || standing === "toCome") return UNPLANNED[standing];
  return [stateEmoji(standing), stateWord(standing)];
}

/** Such as "🔴 2 failed", for each standing but success that any run is in. */
export function standings(counts: Counts): string[] {
  return UNSUCCESSFUL.filter((standing) => counts[standing] > 0).map((standing) => {
    const [emoji, word] = emojiAndWord(standing);
    return `${emoji} ${count(counts[standing])} ${word}`;
  });
}

export function successes(succeeded: number, runs: number): string {
  if (succeeded === runs) return runs === 1 ? "1 run succeeded" : `all ${count(runs)} runs succeeded`;
  return `${count(succeeded)} of ${plural(runs, "run")} succeeded`;
}

export function deadlinesMet({ met, missed }: DeadlineTotals): string | undefined {
  return met + missed > 0 ? `${count(met)} of ${plural(met + missed, "deadline")} met` : undefined;
}

/** For a table's cell. Long names tend to differ at their ends, so the middle goes. */
export function shortName(name: string): string {
  return name.length <= 40 ? name : `${name.slice(0, 22)}…${name.slice(-17)}`;
}

export function named({ pipeline, partition }: { pipeline: string; partition: string }): Mrkdwn {
  return md`${bold(pipeline)}${partition && ` (${partition})`}`;
}

/** A heading over the first few items; nothing if there are none. */
export function listed<Item>(
  heading: string,
  items: Item[],
  most: number,
  line: (item: Item) => Text | Absent,
): Mrkdwn | undefined {
  if (items.length === 0) return undefined;
  return lines([bold(heading), ...firstFew(items, most, line)]);
}

export function riskLine(deadline: UpcomingDeadline, zone: string): Mrkdwn {
  const { dueAt, expectedAt, heldUpBy, pipeline, runs } = deadline;
  const what =
    runs > 1 ? md`${plural(runs, "run")} of ${bold(pipeline)}, the first` : md`${named(deadline)} is`;
  return join(
    [
      md`⚠️ ${what} due ${dateTime(dueAt, zone)}`,
      expectedAt && expectedAt > dueAt && md`expected at ${time(expectedAt, zone)}`,
      heldUpBy !== null && heldUpBy !== pipeline && `held up by ${heldUpBy}`,
    ],
    ", ",
  );
}

/** Nothing if that deadline is at risk, since `riskLine` shows it then. */
export function nextDeadline({ next }: DeadlinesAhead, zone: string): Mrkdwn | undefined {
  if (!next || next.atRisk) return undefined;
  const outlook = next.fixBy
    ? md`held up by a failure that must be fixed by ${dateTime(next.fixBy, zone)}`
    : "on track";
  return md`Next deadline: ${named(next)}, ${dateTime(next.dueAt, zone)}, ${outlook}`;
}

/** Leaves room in a button's value for the command itself. */
const LONGEST_SCOPE = 1900;

/** Adds a report's filter to a button's command. A filter too long for a button is dropped. */
export function withScope(words: string, scope: string | null): string {
  return scope === null || scope.length > LONGEST_SCOPE ? words : `${words} ${scope}`.trim();
}
