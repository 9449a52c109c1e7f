import { MINUTE } from "../../src/model/clock.ts";
import { clip, durationText } from "../../src/model/text/words.ts";
import type { Pipeline } from "../../src/model/pipeline.ts";
import { isFinalRun, isUnstarted, type Run, TIMED_OUT } from "../../src/model/run.ts";
import type { TaskDetail } from "../../src/model/task.ts";
import {
  actions,
  type Blocks,
  context,
  type Control,
  headlined,
  message,
  section,
  sections,
} from "../layout.ts";
import type { Message } from "../../src/model/message.ts";
import { type Absent, actorMention, bold, dateTime, join, link, md, type Mrkdwn } from "../text.ts";
import {
  cancelButton,
  graphButton,
  logsButton,
  releaseButton,
  rerunButton,
  showButton,
  verbButton,
  whyButton,
} from "../run-buttons.ts";
import { paramsText, reasonOf, runName, stateEmoji, stateLabel } from "../run-text.ts";
import { taskLines } from "./task-lines.ts";
import { consoleLink } from "../console.ts";

/** What a feature adds to the progress messages of its pipelines. */
export interface ProgressExtras {
  title?: string | undefined;
  blocks?: Blocks | undefined;
  buttons?: Control[] | undefined;
  /** Running it again as it is cannot help, so that is not offered. */
  hideRerun?: boolean;
  /** Names one run of a batch. */
  labelOf?: (run: Run) => string;
}

export interface CardExtras extends ProgressExtras {
  /** The pauses that hold the run up, shown under the headline. */
  notes?: Blocks;
  /** Leaves out the buttons that change the run, for a reader who may not. */
  readOnly?: boolean;
}

export interface RunCard {
  run: Run;
  pipeline: Pipeline;
  tasks: TaskDetail[];
  timeLeft?: number | undefined;
  extras?: CardExtras;
}

const STARTED: Record<Run["origin"], string> = {
  manual: "Started by",
  rerun: "Rerun by",
  backfill: "Backfilled by",
  schedule: "Started by its schedule",
  event: "Started by an event",
  parent: "Started by its parent",
};

export function timeLeftText(milliseconds: number | undefined): string | undefined {
  if (milliseconds === undefined) return undefined;
  return milliseconds < MINUTE ? "under a minute left" : `about ${durationText(milliseconds)} left`;
}

export function originOf(run: Run): Mrkdwn {
  const words = STARTED[run.origin];
  return words.endsWith("by") ? md`${words} ${actorMention(run.startedBy)}` : md`${words}`;
}

/** One run: its progress message, and the body of `show`. */
export function runCard({ run, pipeline, tasks, timeLeft, extras = {} }: RunCard): Message {
  const over = isFinalRun(run.state);
  const took = over && run.startedAt && durationText(run.finishedAt!.getTime() - run.startedAt.getTime());
  const headline = join([
    md`${stateEmoji(run.state)} ${extras.title ? bold(extras.title) : runName(run)}`,
    run.stopping ? "stopping" : `${run.state}${took && took !== "0 s" ? ` after ${took}` : ""}`,
    !over && timeLeftText(timeLeft),
  ]);
  const failed = tasks.filter((task) => task.state === "failed" && !task.warned);
  const hasRun = tasks.some((task) => task.attempts > 0);
  const reasonIsNews =
    run.reason?.startsWith(TIMED_OUT) ||
    (run.state !== "running" && !(run.state === "failed" && failed.length > 0));
  return headlined(headline, [
    extras.notes,
    reasonIsNews && run.reason && section(reasonOf(run, 500)),
    (hasRun || !over) && sections(taskLines(pipeline, tasks, run.zone)),
    extras.blocks,
    context(
      join([
        (run.startedAt || run.startedBy) && originOf(run),
        !extras.title && paramsText(run, 300),
        run.deadline && !run.succeededAt && md`due ${dateTime(run.deadline, run.zone)}`,
        run.stale && "⚠️ stale: something it read has changed since",
        run.partial && "partial: it ran without some parent runs",
        run.state === "failed" && pipeline.runbook && link(pipeline.runbook, "Runbook"),
        consoleLink(`/runs/${run.id}`),
      ]),
    ),
    actions(
      ...nextSteps(run, pipeline, failed, hasRun, extras),
      awaitsApproval(pipeline, tasks) && verbButton("Approvals", "approvals"),
      ...(extras.buttons ?? []),
    ),
  ]);
}

function awaitsApproval(pipeline: Pipeline, tasks: TaskDetail[]): boolean {
  const asking = new Set(pipeline.tasks.filter(({ job }) => job.type === "approval").map(({ name }) => name));
  return tasks.some(({ name, state }) => state === "running" && asking.has(name));
}

function nextSteps(
  run: Run,
  pipeline: Pipeline,
  failed: TaskDetail[],
  hasRun: boolean,
  { hideRerun, readOnly }: CardExtras,
): (Control | Absent)[] {
  const only = failed.length === 1 ? pipeline.tasks.find(({ name }) => name === failed[0]!.name) : undefined;
  const mayRerun = (run.state === "failed" || run.state === "cancelled") && !hideRerun && !readOnly;
  const label =
    only && pipeline.tasks.length > 1 ? `Rerun from ${clip(only.label ?? only.name, 40)}` : "Rerun";
  return [
    mayRerun && rerunButton(run, label),
    run.held && !readOnly && releaseButton([run.id]),
    isUnstarted(run.state) && whyButton(run),
    hasRun && logsButton(run),
    pipeline.tasks.length > 1 && graphButton(run),
    !isFinalRun(run.state) && !run.stopping && !readOnly && cancelButton(run),
  ];
}

/** What a progress message becomes when its rerun is cancelled before it has begun. */
export function calledOffCard(run: Run): Message {
  const text = md`🚫 The rerun of ${runName(run)} was cancelled before it began · now ${stateLabel(run.state)}`;
  return message(text, [section(text, showButton(run))]);
}

/** What a progress message becomes once its run has been rerun under another. */
export function supersededCard(run: Run, title: string | undefined): Message {
  const name = title ? bold(title) : runName(run);
  const text = md`↩️ ${name} was rerun by ${actorMention(run.startedBy)} · now ${stateLabel(run.state)}`;
  return message(text, [section(text, logsButton(run))]);
}
