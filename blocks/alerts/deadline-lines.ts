import { isThreatened, type IncidentDeadline } from "../../src/model/incident.ts";
import { bold, md, type Mrkdwn, type Text } from "../text.ts";
import { dateTime, duration, time } from "../times.ts";
import { count, plural } from "../words.ts";

const MOST_LINES = 4;

function lateBy({ finishedAt, dueAt }: IncidentDeadline): number {
  return finishedAt ? finishedAt.getTime() - dueAt.getTime() : 0;
}

/** Lower is more pressing. */
function rank(deadline: IncidentDeadline): number {
  if (deadline.state === "missed") return deadline.pending ? 0 : 2;
  return isThreatened(deadline) ? 1 : 3;
}

function lineOf(deadline: IncidentDeadline, alike: number, stuck: boolean): Mrkdwn {
  const { pipeline, task, partition, state, dueAt, expectedAt, fixBy, zone } = deadline;
  const which = alike > 1 ? ` (${plural(alike, "run")})` : partition && ` (${partition})`;
  const name = md`${bold(pipeline)}${task && ` › ${task}`}${which}`;
  const due = dateTime(dueAt, zone);
  if (state === "met") return md`✅ ${name} met its deadline.`;
  if (state === "missed") {
    const late = deadline.finishedAt && ` by ${duration(lateBy(deadline))}`;
    return md`⏰ ${name} missed its deadline${late}: it was due ${due}.`;
  }
  if (!isThreatened(deadline) && expectedAt) return md`🟢 ${name} is back on track for ${due}.`;
  if (expectedAt) {
    const over = duration(expectedAt.getTime() - dueAt.getTime());
    return md`⚠️ ${name} is at risk: due ${due}, expected about ${time(expectedAt, zone)}, ${over} late.`;
  }
  return md`⚠️ ${name} is at risk: due ${due}.${stuck && fixBy && md` Fix this by ${bold(time(fixBy, zone))} to make it.`}`;
}

/** The most pressing deadlines, a line for each pipeline. */
export function deadlineLines(deadlines: IncidentDeadline[], stuck = false): Text[] {
  const urgency = (deadline: IncidentDeadline): number =>
    (deadline.state === "open" && deadline.fixBy ? deadline.fixBy : deadline.dueAt).getTime();
  const groups = new Map<string, { first: IncidentDeadline; alike: number }>();
  for (const deadline of deadlines.toSorted(
    (a, b) => rank(a) - rank(b) || lateBy(b) - lateBy(a) || urgency(a) - urgency(b),
  )) {
    if (deadline.state === "open" && !deadline.pending) continue;
    const key = `${deadline.pipeline} ${deadline.task} ${rank(deadline)} ${deadline.state}`;
    const { first = deadline, alike = 0 } = groups.get(key) ?? {};
    groups.set(key, { first, alike: alike + deadline.count });
  }
  const all = [...groups.values()];
  const shown = all.length > MOST_LINES + 1 ? all.slice(0, MOST_LINES) : all;
  const rest = all.slice(shown.length);
  const missed = rest.filter(({ first }) => first.state === "missed").length;
  return [
    ...shown.map(({ first, alike }) => lineOf(first, alike, stuck)),
    ...(rest.length > 0
      ? [
          `And ${plural(rest.length, "more deadline")}${missed > 0 ? `, ${count(missed)} of them missed` : ""}.`,
        ]
      : []),
  ];
}
