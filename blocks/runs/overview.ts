import type { Button } from "@slack/web-api";
import { runDetail, runWhen } from "../../src/model/calendar/labels.ts";
import { andMore, clip, count, durationText, plural, some } from "../../src/model/text/words.ts";
import type { Pipeline } from "../../src/model/pipeline.ts";
import { type Run } from "../../src/model/run.ts";
import { MINUTE, SECOND } from "../../src/model/clock.ts";
import type { History } from "../../src/operations/runs/find-runs.ts";
import type { Lineage, LineageNode } from "../../src/operations/pipelines/lineage.ts";
import { actions, type Blocks, button, context, message, picture, section, sections } from "../layout.ts";
import type { Message } from "../../src/model/message.ts";
import { chart, table } from "../native.ts";
import { actorMention, bold, code, dateTime, join, lines, link, md, mentions, type Text } from "../text.ts";
import { rerunButton, verbButton } from "../run-buttons.ts";
import { paramsText, reasonOf, runMoment, runName, stateEmoji, stateLabel, tallyText } from "../run-text.ts";
import { MOST_BOXES } from "./graphs.ts";
import { partitionWord } from "../../src/model/partition.ts";
import { openDaysText, parentInWords, scheduleText } from "../../src/model/schedules/in-words.ts";
import { consoleLink } from "../console.ts";

function scheduleOf(pipeline: Pipeline): Text {
  const { schedule, period, timezone, partitions, after, on } = pipeline;
  const parents = [...new Set(after.map(parentInWords))];
  const zone = timezone ?? (partitions ? "in each one's zone" : "UTC");
  const triggers = join([
    schedule &&
      ("cron" in schedule
        ? md`${code(schedule.cron)} ${zone}${openDaysText(schedule)}`
        : `${scheduleText(pipeline)}${"value" in schedule ? "" : ` ${zone}`}`),
    period && !(schedule && "businessDay" in schedule) && `every ${period}`,
    parents.length > 0 && `after ${some(parents)}`,
    on.length > 0 && `on ${some(on)}`,
  ]);
  return triggers.source ? triggers : "started by hand";
}

/** What `show` adds below a run, or shows alone for a pipeline that has none. */
export function pipelineBlocks(pipeline: Pipeline, mayChange: boolean, run?: Run): Blocks {
  const { name, description, team, tags = [], owners, runbook } = pipeline;
  return [
    context(
      lines([
        description && clip(description, 300),
        join([
          scheduleOf(pipeline),
          team,
          clip(tags.map((tag) => `tag:${tag}`).join(" "), 200),
          owners.length > 0 && md`owned by ${mentions(owners)}`,
          runbook && link(runbook, "Runbook"),
          !run && consoleLink(`/pipelines/${name}`),
        ]),
      ]),
    ),
    actions(
      mayChange &&
        (run ? run.state === "succeeded" && rerunButton(run) : verbButton("Start a run", `trigger ${name}`)),
      run &&
        verbButton("History", `history ${name} ${run.partition && `${partitionWord()}="${run.partition}"`}`),
      verbButton("Lineage", `lineage ${name}`),
      button("Subscribe", "subscribe.open", name),
    ),
  ];
}

function tookOf({ startedAt, finishedAt }: Run): number | undefined {
  return startedAt && finishedAt ? finishedAt.getTime() - startedAt.getTime() : undefined;
}

export function historyMessage(
  { pipeline, runs, next, typicalDuration }: History,
  mayChange: boolean,
): Message {
  const headline = join([
    md`📈 ${bold(pipeline.name)}`,
    runs.length > 0 ? `last ${plural(runs.length, "run")}` : "has not run yet",
    (typicalDuration ?? 0) >= SECOND / 10 && `usually takes ${durationText(typicalDuration!)}`,
  ]);
  const rows = runs.map((run) => {
    const took = tookOf(run);
    const late = run.deadline && run.succeededAt && run.succeededAt > run.deadline;
    const notes = [
      stateLabel(run.state),
      run.stale && "stale",
      late && "late",
      run.generation > 1 && "rerun",
      run.state !== "succeeded" && reasonOf(run, 60).replace(/\.$/, ""),
    ];
    // A fourth column would be out of view on a phone.
    return [runMoment(run), notes.filter(Boolean).join(" · "), took === undefined ? "" : durationText(took)];
  });
  const failures = runs.filter((run) => run.state === "failed");
  const [[latest], [failed]] = [runs, failures];
  return message(headline, [
    sections([
      headline,
      tallyText(runs.map((run) => run.state)),
      // Slack does not promise to show a table in a private reply.
      failed && md`*Failed:* ${some(failures.map((run) => runDetail(run)))}`,
      latest && md`*Latest:* ${runDetail(latest)} · ${stateLabel(latest.state)}`,
    ]),
    rows.length > 0 && table(["Run", "State", "Took"], rows),
    durationChart(runs),
    context(
      next?.slot && md`Next: ${dateTime(next.slot, next.zone)}`,
      consoleLink(`/pipelines/${pipeline.name}`),
    ),
    actions(
      mayChange && failed && rerunButton(failed, `Rerun ${runDetail(failed)}`),
      verbButton("Show", `show ${pipeline.name}`),
      verbButton("Lineage", `lineage ${pipeline.name}`),
    ),
  ]);
}

/** No chart unless each run's label is different, as Slack requires. */
function durationChart(runs: Run[]): Blocks {
  const timed = runs
    .filter((run) => tookOf(run) !== undefined)
    .slice(0, 20)
    .reverse();
  const categories = timed.map(runWhen);
  const longest = Math.max(...timed.map((run) => tookOf(run)!));
  if (timed.length < 3 || longest < SECOND || new Set(categories).size < timed.length) return [];
  const [name, unit] = longest > 2 * MINUTE ? ["Minutes", MINUTE] : ["Seconds", SECOND];
  const values = timed.map((run) => Number((tookOf(run)! / unit).toFixed(1)));
  return [chart({ title: "How long each run took", categories, series: [{ name, values }] })];
}

export function lineageMessage({ pipeline, nodes, omitted }: Lineage, svg: string): Message {
  const side = (which: LineageNode["side"]): LineageNode[] => nodes.filter((node) => node.side === which);
  const [upstream, downstream] = [side("upstream"), side("downstream")];
  const headline = md`🧭 ${bold(pipeline.name)} has ${plural(upstream.length, "pipeline")} upstream and ${count(downstream.length)} downstream${omitted > 0 && `, and ${count(omitted)} more further away`}.`;
  const listed = (label: string, list: LineageNode[]): Text | false =>
    list.length > 0 &&
    md`*${label}:* ${some(
      list.map(({ name, latest }) =>
        latest && latest.state !== "succeeded" ? `${name} (${stateLabel(latest.state)})` : name,
      ),
      15,
    )}`;
  return message(headline, [
    sections([headline, listed("Reads", upstream), listed("Feeds", downstream)]),
    picture(svg, `The lineage of ${pipeline.name}`),
    context(
      nodes.length > MOST_BOXES && `The picture shows the nearest ${MOST_BOXES}.`,
      consoleLink("/lineage", { pipeline: pipeline.name }),
    ),
    actions(
      verbButton("Task graph", `lineage ${pipeline.name} tasks`),
      verbButton("Show", `show ${pipeline.name}`),
    ),
  ]);
}

const TASKS_LISTED = 12;

export function taskGraphMessage(
  pipeline: Pipeline,
  run: Run | undefined,
  svg: string,
  standsAlone = false,
): Message {
  const headline = join([
    md`🧭 ${run ? runName(run) : bold(pipeline.name)}`,
    standsAlone && "reads and feeds no other pipeline",
    plural(pipeline.tasks.length, "task"),
  ]);
  // The text must stand alone: the picture arrives later, and Slack may refuse it.
  const listed = pipeline.tasks
    .slice(0, TASKS_LISTED)
    .map(({ name, needs }) => md`• ${name}${needs.length > 0 && `, after ${some(needs)}`}`);
  const more = pipeline.tasks.length - listed.length;
  return message(headline, [
    sections([headline, ...listed, andMore(more)]),
    picture(svg, `The task graph of ${pipeline.name}`),
  ]);
}

const MOST_OFFERED = 10;

/** For a command that matched several runs. They come most pressing first. */
export function whichRunMessage(runs: Run[], buttonFor: (run: Run) => Button): Message {
  const question = md`${bold(runs[0]!.pipeline)} has ${plural(runs.length, "run")} like that. Which one?`;
  return message(question, [
    sections([question, tallyText(runs.map((run) => run.state))]),
    runs.slice(0, MOST_OFFERED).map((run) => {
      const facts = [run.state, run.startedBy && actorMention(run.startedBy), paramsText(run, 120)];
      return section(join([`${stateEmoji(run.state)} ${runMoment(run)}`, ...facts]), buttonFor(run));
    }),
    runs.length > MOST_OFFERED &&
      context(`Add a date, a time or a ${partitionWord()} to the command to reach the others.`),
  ]);
}
