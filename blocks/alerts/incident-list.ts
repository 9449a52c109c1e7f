import { durationText } from "../../src/model/duration.ts";
import { CAUSE_LABELS, type IncidentSummary } from "../../src/model/incident.ts";
import { actions, button, context, section, type Block, type Blocks, flatten } from "../layout.ts";
import { message, type Message } from "../message.ts";
import { actorMention } from "../people.ts";
import { verbButton } from "../run-buttons.ts";
import { bold, code, firstLine, join, lines, md, type Mrkdwn } from "../text.ts";
import { dateTime } from "../times.ts";
import { count, plural, some } from "../words.ts";
import { namesOf } from "./incident-lines.ts";

/** As many open incidents as are read for one list. */
export const MOST_COUNTED = 1000;

function rowText(incident: IncidentSummary): Mrkdwn {
  const { kind, pipeline, task, runs, heldPipelines, openedAt, resolvedAt, acknowledgedBy } = incident;
  const names = namesOf(incident);
  const name = md`${bold(pipeline)}${names.length > 0 && ` (${some(names, 2)})`}`;
  const failure = kind === "failure";
  const since = dateTime(openedAt);
  if (resolvedAt) {
    return lines([
      md`✅ ${name} ${failure ? "failed" : "was late"} ${since}, resolved after ${durationText(resolvedAt.getTime() - openedAt.getTime())}`,
      join(
        [
          incident.cause !== "unknown" && CAUSE_LABELS[incident.cause],
          firstLine(incident.note ?? incident.error, 150),
        ],
        ": ",
      ),
    ]);
  }
  return lines([
    failure ? md`🔴 ${name} failing since ${since}` : md`⏰ ${name} late since ${since}`,
    `${failure && task ? `${task}: ` : ""}${firstLine(incident.error, 150)}`,
    join([
      runs > 1 && failure && `${count(runs)} runs have failed this way`,
      runs > 1 && !failure && plural(runs, "run"),
      heldPipelines.length > 0 && `Holds up ${some(heldPipelines, 2)}`,
      acknowledgedBy && md`👀 ${actorMention(acknowledgedBy)} is on it`,
    ]),
  ]);
}

/** `full` gives each open incident a row of buttons rather than only its next step. */
export function incidentRows(
  incidents: IncidentSummary[],
  options: { limit: number; full?: boolean },
): Block[] {
  const rows = incidents.slice(0, options.limit).map((incident): Blocks => {
    const { id, kind, resolvedAt, acknowledgedAt } = incident;
    const details = button("Details", "incident.show", { id });
    const rerun =
      kind === "failure" && !resolvedAt && button("Rerun", "incident.rerun", { id }, { style: "primary" });
    if (!options.full || resolvedAt) return [section(rowText(incident), rerun || details)];
    return [
      section(rowText(incident)),
      actions(rerun, !acknowledgedAt && button("Acknowledge", "incident.acknowledge", { id }), details),
    ];
  });
  const more = incidents.length - rows.length;
  return flatten([
    rows,
    more > 0 &&
      context(
        md`…and ${count(more)} more. Narrow it down: ${code("/pipelines incidents <pipeline or team>")}`,
      ),
  ]);
}

export function incidentListMessage(
  incidents: IncidentSummary[],
  about: string | undefined,
  history: boolean,
): Message {
  const open = incidents.filter(({ resolvedAt }) => !resolvedAt).length;
  const suffix = about ? ` for ${about}` : "";
  const title = history
    ? incidents.length > 0
      ? bold(`Latest incidents${suffix}`)
      : `✅ No incidents${suffix} so far.`
    : open > 0
      ? bold(`${open >= MOST_COUNTED ? "At least " : ""}${plural(open, "open incident")}${suffix}`)
      : `✅ No open incidents${suffix}.`;
  return message(title, [
    section(title),
    incidentRows(incidents, { limit: 8, full: true }),
    actions(!history && verbButton("Show resolved ones too", `incidents ${about ?? ""} all`)),
  ]);
}

export function markAllQuestion(id: number, runIds: number[]): Message {
  const question = `Mark ${plural(runIds.length, "failed run")} as succeeded? They will not run again, and whatever waits for them will start.`;
  return message(question, [
    section(question),
    actions(button("Mark succeeded", "incident.mark", { id, upTo: runIds.at(-1) }, { style: "danger" })),
  ]);
}
