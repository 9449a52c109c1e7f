import { runDetail, runLabel } from "../../src/model/calendar/labels.ts";
import { groupedBy } from "../../src/model/group-by.ts";
import { isFinalRun, type Run } from "../../src/model/run.ts";
import { actions, button, context, headlined, section, sections } from "../layout.ts";
import type { Message } from "../../src/model/message.ts";
import { logsButton, rerunFailedButton, whyButton } from "../run-buttons.ts";
import { failedAndRunning, reasonOf, type State, stateEmoji, tally, tallyText } from "../run-text.ts";
import { type Absent, bold, join, md, type Text } from "../text.ts";
import { count, plural, progressBar } from "../../src/model/text/words.ts";
import { type CardExtras, originOf, timeLeftText } from "./run-card.ts";

export interface GroupCard {
  key: string;
  /** In the order they run. */
  runs: Run[];
  timeLeft?: number | undefined;
  /** By run id: the task it is on. */
  activity: Map<number, string>;
  extras?: CardExtras;
}

export const ALL_LISTED = 12;
const LISTED_OF_A_KIND = 4;

/** Nothing more will happen without a person. */
export function isAtRest(runs: Run[]): boolean {
  return runs.every((run) => isFinalRun(run.state) || run.state === "blocked");
}

function groupState(runs: Run[]): State {
  if (!isAtRest(runs))
    return runs.some((run) => run.state === "running" || run.finishedAt) ? "running" : "queued";
  return tally(runs.map((run) => run.state))[0]![0];
}

export function byPipeline(runs: Run[]): Map<string, Run[]> {
  return groupedBy(runs, (run) => run.pipeline);
}

/** A cascade, a backfill or a batch, as one message. */
export function groupCard({ key, runs, timeLeft, activity, extras = {} }: GroupCard): Message {
  const { title = plural(runs.length, "run"), labelOf = runLabel } = extras;
  const state = groupState(runs);
  const atRest = isAtRest(runs);
  const done = runs.filter((run) => isFinalRun(run.state)).length;
  const succeeded = runs.filter((run) => run.state === "succeeded").length;
  const failed = runs.filter((run) => run.state === "failed");
  const headline = join([
    md`${stateEmoji(state)} ${bold(title)}`,
    state !== "succeeded" && state,
    atRest
      ? `${count(succeeded)} of ${count(runs.length)} succeeded`
      : `${count(done)} of ${count(runs.length)} done`,
    !atRest && timeLeftText(timeLeft),
  ]);
  const blocked = runs.filter((run) => run.state === "blocked");
  const line = (run: Run): Text => {
    const why = ["succeeded", "running", "blocked"].includes(run.state) ? "" : reasonOf(run, 160);
    const reasonSaysIt = run.state === "waiting" ? why.startsWith("Waits for") : why.includes(run.state);
    return join([
      md`${stateEmoji(run.state)} ${labelOf(run)}`,
      !reasonSaysIt && run.state,
      activity.get(run.id),
      why,
    ]);
  };
  return headlined(headline, [
    extras.notes,
    sections(runs.length <= ALL_LISTED ? runs.map(line) : summaryLines(runs, done, line)),
    failed.length === 0 && blocked[0] && section(`Held up because ${reasonOf(blocked[0], 300)}`),
    extras.blocks,
    context(originOf(runs[0]!)),
    actions(
      failed.length > 0 && !extras.hideRerun && rerunFailedButton(failed.map((run) => run.id)),
      failed[0] ? logsButton(failed[0]) : blocked[0] && whyButton(blocked[0]),
      done < runs.length &&
        button("Cancel the rest", "progress.cancel", key, {
          confirm:
            "This cancels every unfinished run here that you may change. A run that was only taken along, or has not restarted, stays as it was.",
        }),
      ...(extras.buttons ?? []),
    ),
  ]);
}

function summaryLines(runs: Run[], done: number, line: (run: Run) => Text): (Text | Absent)[] {
  const pipelines = [...byPipeline(runs)];
  const pipelineLine = ([name, own]: [string, Run[]]): Text =>
    join([bold(name), own.length === 1 && runDetail(own[0]!), tallyText(own.map((run) => run.state))]);
  return [
    done < runs.length && progressBar(done, runs.length),
    ...(pipelines.length > 1 && pipelines.length <= ALL_LISTED
      ? pipelines.map(pipelineLine)
      : [tallyText(runs.map((run) => run.state))]),
    ...failedAndRunning(runs, LISTED_OF_A_KIND, line),
  ];
}
