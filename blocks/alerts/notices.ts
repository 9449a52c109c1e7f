import { runDetail } from "../../src/model/calendar/labels.ts";
import type { EndedPause, PauseToll, StuckStop, Successes, Warning } from "../../src/model/notices.ts";
import { count, durationText, firstFew, firstLine, plural } from "../../src/model/text/words.ts";
import type { Problem } from "../../src/definitions/project.ts";
import { actions, context, message, section, sections } from "../layout.ts";
import type { Message } from "../../src/model/message.ts";
import { actorMention, bold, code, codeBlock, join, md, type Mrkdwn } from "../text.ts";
import { logsButton, showButton, verbButton } from "../run-buttons.ts";

const MOST_LINES = 15;
const LINES_AT_EACH_END = 10;

export function successMessage(successes: Successes): Message {
  const entries = Object.entries(successes).sort(([a], [b]) => a.localeCompare(b));
  const total = entries.reduce((sum, [, one]) => sum + one.count, 0);
  if (total === 1) {
    const [pipeline, { runId, when, took }] = entries[0]!;
    const line = join([md`✅ ${bold(pipeline)} succeeded`, when, !!took && `took ${durationText(took)}`]);
    return message(line, [section(line, showButton({ id: runId }))]);
  }
  const title = md`✅ ${bold(`${count(total)} runs succeeded`)}`;
  const rows = entries.map(
    ([pipeline, one]) =>
      `• ${pipeline}: ${one.count > 1 ? `${count(one.count)} runs, the last for ` : ""}${one.when}`,
  );
  return message(title, sections([title, ...firstFew(rows, MOST_LINES, (row) => row)]));
}

export function pauseSummaryMessage(pause: EndedPause, toll: PauseToll[]): Message {
  const target = pause.kind === "pipeline" ? pause.target : `${pause.set ?? pause.kind} ${pause.target}`;
  const title = md`▶️ ${bold(target)} has resumed after a pause of ${durationText(pause.endsAt.getTime() - pause.startsAt.getTime())}`;
  const rows = toll.map(({ pipeline, skipped, catchingUp }) => {
    const fates = [
      skipped > 0 && `${plural(skipped, "slot")} skipped`,
      catchingUp > 0 && `${plural(catchingUp, "slot")} catching up`,
    ];
    return md`• ${pipeline}: ${join(fates, ", ")}`;
  });
  const waived = toll.reduce((sum, row) => sum + row.waived, 0);
  const only = toll.length === 1 && toll[0]!.skipped > 0 && toll[0]!.pipeline;
  return message(title, [
    sections([title, ...firstFew(rows, MOST_LINES, (row) => row)]),
    context(
      join([
        md`Paused by ${actorMention(pause.pausedBy)}${pause.reason && `: ${firstLine(pause.reason)}`}`,
        waived > 0 &&
          `${plural(waived, "deadline")} passed during the pause and ${waived === 1 ? "is" : "are"} not counted`,
      ]),
    ),
    actions(!!only && verbButton("Backfill", `backfill ${only}`), verbButton("Today", "today")),
  ]);
}

export function stuckStopMessage(run: StuckStop): Message {
  const title = md`⚠️ ${bold(run.pipeline)} has a job that will not stop · ${runDetail(run)}`;
  const ending = run.stop === "timeout" ? "timed out" : "was cancelled";
  const detail = run.waitingFor
    ? `Waiting for ${firstLine(run.waitingFor, 600)}`
    : "It may still be running.";
  return message(title, [
    sections([title, md`${code(run.task)} ${ending}. ${detail}`]),
    context("Signalbox keeps trying. Until the job stops, the task keeps its place and is not retried."),
    actions(showButton(run), logsButton(run, run.task)),
  ]);
}

export function taskWarningLines(run: Warning): [title: Mrkdwn, cause: Mrkdwn, note: string] {
  const [task, error] = [code(run.task), firstLine(run.error ?? "", 500)];
  const further = (what: string): string =>
    run.daily ? `Further ${what} of this task today show only on their runs.` : "";
  const wording: Record<Warning["kind"], [news: string, cause: Mrkdwn, note: string]> = {
    warning: [
      "has a warning",
      md`${task} failed: ${error}`,
      `It does not hold the run up. ${further("warnings")}`,
    ],
    retry: ["had to retry", md`${task} failed on attempt ${run.attempt}: ${error}`, further("retries")],
    print: [
      "printed something",
      md`${task} printed:`,
      run.daily ? "What else it prints today is only in its logs." : "",
    ],
    overlap: [
      "skipped a slot",
      md`${error}`,
      run.daily ? "Further skips today show only on their runs." : "",
    ],
    "also-failed": [
      "has another failed task",
      md`${task} failed: ${error}`,
      `The run's incident is about an earlier failure. ${further("failures")}`,
    ],
  };
  const [news, cause, note] = wording[run.kind];
  return [md`⚠️ ${bold(run.pipeline)} ${news} · ${runDetail(run)}`, cause, note.trim()];
}

/** Slack does not fold this block, so short lines could fill many screens of the channel. */
function endsOf(printed: string): string {
  const all = printed.split("\n");
  const more = all.length - 2 * LINES_AT_EACH_END;
  if (more <= 1) return printed;
  return all.toSpliced(LINES_AT_EACH_END, more, "…").join("\n");
}

export function taskWarningMessage(run: Warning): Message {
  const [title, cause, note] = taskWarningLines(run);
  return message(title, [
    sections([title, cause]),
    run.kind === "print" && section(codeBlock(endsOf(run.error ?? ""))),
    context(note),
    actions(showButton(run), run.task !== "" && logsButton(run, run.task)),
  ]);
}

function problemsMessage(heading: string, problems: Problem[], note: Mrkdwn): Message {
  const title = md`🔴 ${bold(heading)}`;
  const rows = problems.map(
    ({ file, line, message: text }) => md`• ${code(`${file}:${line}`)} ${firstLine(text, 300)}`,
  );
  return message(title, [sections([title, ...firstFew(rows, MOST_LINES, (row) => row)]), context(note)]);
}

export function definitionProblemsMessage(problems: Problem[]): Message {
  return problemsMessage(
    `${plural(problems.length, "problem")} in the pipeline definitions`,
    problems,
    md`Pipelines that ran before keep their last good definition; new ones wait. ${code("signalbox validate")} shows the same list.`,
  );
}

export function nameProblemsMessage(problems: Problem[]): Message {
  return problemsMessage(
    `${plural(problems.length, "problem")} with names in Slack`,
    problems,
    md`The pipelines keep running, but these names grant nothing and may hear nothing. ${code("signalbox doctor")} checks them again.`,
  );
}
