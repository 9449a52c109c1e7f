import type { Logs } from "../../src/operations/runs/logs.ts";
import { slash } from "../environment.ts";
import { actions, button, context, headlined, option, plainText, section } from "../layout.ts";
import { LIMITS } from "../../src/model/limits.ts";
import type { Message } from "../../src/model/message.ts";
import { rerunButton } from "../run-buttons.ts";
import { runName } from "../run-text.ts";
import { bold, codeBlock, escapeText, isWebUrl, join, md } from "../text.ts";
import { clip, count, firstLine } from "../../src/model/text/words.ts";
import { consoleLink } from "../console.ts";

const MOST_LINES = 40;
/** What one code block holds uncut. */
const ROOM = 2890;
const LONGEST_LINE = 300;
// oxlint-disable-next-line no-control-regex
const COLOUR_CODES = /\u001b\[[0-9;?]*[A-Za-z]/g;

function tailThatFits(all: string[]): string[] {
  const last = all.slice(-MOST_LINES).map((line) => clip(line.replace(COLOUR_CODES, ""), LONGEST_LINE));
  return last.slice(last.findIndex((_, index) => escapeText(last.slice(index).join("\n")).length <= ROOM));
}

/** The end of a log says most. More of it is a click away, as a file. */
export function logsMessage(
  {
    run,
    task,
    item,
    tasks,
    generation,
    attempt,
    attempts,
    running,
    text,
    bytes,
    lineCount,
    error,
    link,
  }: Logs,
  mayChange: boolean,
): Message {
  const headline = join([
    md`📜 ${runName(run)}`,
    bold(task),
    item,
    attempts > 1 && `attempt ${attempt} of ${attempts}`,
    generation < run.generation && "before the last rerun",
  ]);
  const all = text.trimEnd().split("\n");
  const tail = tailThatFits(all);
  const silent = running
    ? "It is running, and has written nothing yet."
    : "This attempt wrote nothing, or its log is no longer kept.";
  const empty = attempts === 0 ? "This task has not run, so it has no log." : silent;
  const isWhole = bytes <= LIMITS.logExcerptBytes;
  const here = { id: run.id, task, generation };
  const others = tasks
    .slice(0, 25)
    .map((name, index) => option({ label: name, value: JSON.stringify([run.id, index]) }));
  return headlined(headline, [
    error && section(md`🔴 ${firstLine(error, 500)}`),
    error?.trim().includes("\n") &&
      !text.includes(error.trim().split("\n").at(-1)!) &&
      section(codeBlock(error, 1500)),
    section(text.trim() ? codeBlock(tail.join("\n")) : empty),
    all.length > tail.length && context(`The last ${tail.length} of ${count(lineCount)} lines.`),
    !isWhole &&
      context(
        md`For the whole log: \`signalbox logs ${String(run.id)} --task ${task} --attempt ${String(attempt)}\``,
      ),
    context(
      consoleLink(`/runs/${run.id}`, { task, generation: String(generation), attempt: String(attempt) }),
    ),
    actions(
      mayChange && run.state === "failed" && rerunButton(run),
      text.trim() !== "" &&
        button(isWhole ? "Send me the whole log" : "Send me its start and end", "run.log-file", {
          ...here,
          attempt,
        }),
      attempt > 1 && button("Earlier attempt", "run.logs", { ...here, attempt: attempt - 1 }),
      attempt < attempts && button("Later attempt", "run.logs", { ...here, attempt: attempt + 1 }),
      link !== null && isWebUrl(link) && button("Open on its platform", "link", undefined, { url: link }),
      tasks.length > 1 && {
        type: "static_select",
        action_id: "run.logs-of",
        placeholder: plainText("Another task", 150),
        options: others,
      },
    ),
    tasks.length > others.length &&
      context(md`For any other task: \`${slash("pipelines")} logs ${run.pipeline} ${run.date} task:name\``),
  ]);
}
