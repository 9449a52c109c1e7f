import { durationText, plural, some } from "../../src/model/text/words.ts";
import { groupedBy } from "../../src/model/group-by.ts";
import { pipelinesOf } from "../../src/model/run.ts";
import { isThreatened, type IncidentDeadline } from "../../src/model/incident.ts";
import { bold, dateTime, md, type Mrkdwn, type Text } from "../text.ts";

const MOST_LINES = 3;

function lateBy({ finishedAt, dueAt }: IncidentDeadline): number {
  return finishedAt ? finishedAt.getTime() - dueAt.getTime() : 0;
}

/** Lower is more pressing. */
function rank(deadline: IncidentDeadline): number {
  if (deadline.state === "missed") return deadline.pending ? 0 : 2;
  if (deadline.state === "met") return 5;
  if (!deadline.raised) return 3;
  return isThreatened(deadline) ? 1 : 4;
}

function byUrgency(a: IncidentDeadline, b: IncidentDeadline): number {
  const actBy = ({ fixBy, dueAt, expectedAt }: IncidentDeadline): number =>
    (fixBy ?? dueAt).getTime() - Math.max(0, (expectedAt ?? dueAt).getTime() - dueAt.getTime());
  return rank(a) - rank(b) || lateBy(b) - lateBy(a) || actBy(a) - actBy(b);
}

function runsIn(alike: IncidentDeadline[]): number {
  return alike.filter(({ task }) => task === alike[0]!.task).reduce((sum, one) => sum + one.count, 0);
}

function nameOf(alike: IncidentDeadline[], pipelines: string[]): Mrkdwn {
  if (pipelines.length > 1) return bold(some(pipelines, 2));
  const { pipeline, task, partition } = alike[0]!;
  const runs = runsIn(alike);
  const name = md`${bold(pipeline)}${task && ` › ${task}`}`;
  return runs > 1 ? md`${plural(runs, "run")} of ${name}` : md`${name}${partition && ` (${partition})`}`;
}

/** One line for deadlines in the same state, with the times of the most pressing. */
function lineOf(alike: IncidentDeadline[], stuck: boolean): Mrkdwn {
  const first = alike[0]!;
  const { state, dueAt, expectedAt, fixBy, zone } = first;
  const pipelines = pipelinesOf(alike).sort();
  const name = nameOf(alike, pipelines);
  const several = pipelines.length > 1 || runsIn(alike) > 1;
  const [is, it, deadline] = several ? ["are", "them", "their deadlines"] : ["is", "it", "its deadline"];
  const due = dateTime(dueAt, zone);
  if (state === "met") return md`✅ ${name} met ${deadline}.`;
  if (state === "missed") {
    const late = first.finishedAt && ` by ${alike.length > 1 ? "up to " : ""}${durationText(lateBy(first))}`;
    return md`⏰ ${name} missed ${deadline}${late}, due ${due}.`;
  }
  const advice = fixBy && md` Fix this by ${bold(dateTime(fixBy, zone))} to make it.`;
  if (!first.raised) return md`🕒 ${name} ${is} due ${due}.${advice}`;
  if (!isThreatened(first)) return md`🟢 ${name} ${is} back on track for ${due}.`;
  const over = expectedAt && durationText(expectedAt.getTime() - dueAt.getTime());
  const outlook = expectedAt
    ? md` ${stuck ? `Even if this is fixed now, expect ${it}` : "Expected"} ${dateTime(expectedAt, zone)}, ${over} late.`
    : advice;
  return md`⚠️ ${name} ${is} at risk, due ${due}.${outlook}`;
}

/** The reader's own deadlines first, and the most pressing first. `stuck`: nothing moves until a person acts. */
export function deadlineLines(
  deadlines: IncidentDeadline[],
  stuck: boolean,
  own: IncidentDeadline[] = [],
): Text[] {
  const owned = new Set(own);
  const side = (deadline: IncidentDeadline): number => (owned.has(deadline) ? 0 : 1);
  const listed = deadlines
    .filter(({ state, pending, raised }) => state !== "open" || (pending && (raised || stuck)))
    .sort((a, b) => side(a) - side(b) || byUrgency(a, b));
  const lineKeys = new Map<string, string>();
  const groups = groupedBy(listed, (deadline) => {
    // A pipeline's runs share a line, and so do pipelines that are due together.
    const fate = `${side(deadline)} ${rank(deadline)}`;
    const work = `${fate} ${deadline.pipeline} ${deadline.task}`;
    const key = lineKeys.get(work) ?? `${fate} ${deadline.dueAt.getTime()}`;
    lineKeys.set(work, key);
    return key;
  });
  const all = [...groups.values()];
  const rest = all
    .slice(MOST_LINES)
    .flat()
    .reduce((sum, one) => sum + one.count, 0);
  const shown = all.slice(0, MOST_LINES).map((alike) => lineOf(alike, stuck));
  return rest > 0 ? [...shown, `…and ${plural(rest, "more deadline")}`] : shown;
}
