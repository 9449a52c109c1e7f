import { runLabel } from "../../src/model/calendar/labels.ts";
import type { Reason } from "../../src/scheduler/index.ts";
import type { Culprit } from "../../src/alerts/tables/incidents/lists.ts";
import type { Explanation } from "../../src/operations/runs/runs.ts";
import { actions, button, type Blocks, message, section, sections } from "../layout.ts";
import type { Message } from "../../src/model/message.ts";
import { actorMention, dateTime, join, lines, md, relative, type Text } from "../text.ts";
import { logsButton, releaseButton, rerunButton, showButton, verbButton } from "../run-buttons.ts";
import { runName, stateEmoji } from "../run-text.ts";
import { andMore, firstLine } from "../../src/model/text/words.ts";

interface Why {
  explanation: Explanation;
  /** The failed and cancelled runs that the causes name, with who has acknowledged each. */
  culprits: Map<number, Culprit>;
  /** The held runs among the causes that the reader may release. */
  releasable: number[];
  mayChange: (pipeline: string) => boolean;
  now: Date;
}

const MOST_LINES = 20;
/** Slack drops ordinary spaces at the start of a line. */
const INDENT = "\u2002";

export function causesInOrder(causes: Reason[], depth = 0): { cause: Reason; depth: number }[] {
  return causes.flatMap((cause) => [{ cause, depth }, ...causesInOrder(cause.causes, depth + 1)]);
}

export function whyMessage({ explanation, culprits, releasable, mayChange, now }: Why): Message {
  const { run, summary, causes } = explanation;
  const due =
    run.deadline &&
    !run.succeededAt &&
    md` ${run.deadline < now ? "It was due" : "Due"} ${dateTime(run.deadline, run.zone)}, ${relative(run.deadline, now)}.`;

  const headline = md`${stateEmoji(run.state)} ${runName(run)} ${summary.slice(runLabel(run).length + 1)}${due}`;
  const all = causesInOrder(causes);
  const blocks: Blocks = [];
  let waiting: Text[] = [headline];
  const offered = new Set([run.id]);
  for (const [index, { cause, depth }] of all.slice(0, MOST_LINES).entries()) {
    const culprit = cause.runId === undefined ? undefined : culprits.get(cause.runId);
    const isRoot = culprit && cause.causes.length === 0 && !offered.has(culprit.id);
    const line = join([
      md`${INDENT.repeat(Math.min(depth, 8))}└ ${firstLine(cause.text, 300)}`,
      cause.until && relative(cause.until, now),
      isRoot && culprit.acknowledgedBy && md`acknowledged by ${actorMention(culprit.acknowledgedBy)}`,
    ]);
    if (isRoot) {
      offered.add(culprit.id);
      // The button goes beside the line that names its run.
      const naming = all[index - 1]?.cause.runId === culprit.id && waiting.pop();
      blocks.push(
        sections(waiting),
        section(lines([naming, line]), mayChange(culprit.pipeline) && rerunButton(culprit)),
      );
      waiting = [];
    } else waiting.push(line);
  }
  const root = [...culprits.values()].find(({ startedAt }) => startedAt);
  const incidentId = all.find(({ cause }) => cause.incidentId)?.cause.incidentId;
  return message(headline, [
    blocks,
    sections([...waiting, andMore(all.length - MOST_LINES, "cause")]),
    actions(
      (culprits.has(run.id) || run.stale) && mayChange(run.pipeline) && rerunButton(run),
      releasable.length > 0 && releaseButton(releasable),
      root && logsButton(root),
      all.some(({ cause }) => cause.kind === "pause") && verbButton("Pauses", "resume"),
      incidentId !== undefined && button("The alert", "incident.show", { id: incidentId }),
      showButton(run),
    ),
  ]);
}
