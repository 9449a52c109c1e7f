import { slash } from "../../blocks/environment.ts";
import { formTitle, type Picked, pickerForm } from "../../blocks/runs/run-forms.ts";
import { slotsOnDates, withoutGaps } from "../../src/model/calendar/timetable.ts";
import { day } from "../../src/model/calendar/labels.ts";
import { isSlotted } from "../../src/model/schedules/schedule-of.ts";
import { Refusal } from "../../src/model/errors.ts";
import { didYouMean } from "../../src/model/text/suggest.ts";
import type { Run } from "../../src/model/run.ts";
import { findRuns, type RunQuery } from "../../src/operations/runs/find-runs.ts";
import { findPartitionOf, findPipeline } from "../../src/model/grammar/names.ts";
import { bare, readRunWords, type RunWords } from "../../src/model/grammar/runs.ts";
import type { Context, VerbContext } from "../toolkit/feature.ts";
import { todayOf } from "../toolkit/answers.ts";
import { partitionWord } from "../../src/model/partition.ts";

/** It uses the definitions in memory rather than the database, so that a form can still open in time. */
export function runWordsOf(context: VerbContext, words = context.words): RunWords {
  const pipelines = new Map(
    context.services.engine.lastPipelines.map((pipeline) => [pipeline.name.toLowerCase(), pipeline]),
  );
  const tasksOf = (name: string): string[] | undefined => pipelines.get(name)?.tasks.map((task) => task.name);
  const { about } = context;
  return readRunWords(about ? inThread(words, about.pipeline, tasksOf) : words, {
    today: todayOf(context),
    tasksOf,
  });
}

/** As in "why did this fail?". */
const SMALL_TALK = /^(this|it|that|did|does|is|has|fail|failed|failing|late|stuck|blocked)$/;

/** Puts the thread's pipeline first, unless the words name another. */
function inThread(
  words: string[],
  pipeline: string,
  tasksOf: (name: string) => string[] | undefined,
): string[] {
  const end = words.findIndex((word) => /^-*(except|exclude|because|why|reason)\b/i.test(word));
  const [head, tail] = end < 0 ? [words, []] : [words.slice(0, end), words.slice(end)];
  const nameOf = (word: string): string =>
    bare(word)
      .toLowerCase()
      .replace(/^-*pipeline[=:]/, "");
  const isTask = (word: string): boolean => tasksOf(pipeline)?.includes(nameOf(word)) ?? false;
  if (head.some((word) => tasksOf(nameOf(word)) && !isTask(word))) return words;
  return [pipeline, ...head.filter((word) => isTask(word) || !SMALL_TALK.test(nameOf(word))), ...tail];
}

/** The runs of the thread that the words mean. None if they give a date or a time, which look beyond it. */
export async function threadRuns(
  { readCatalog, about }: Context,
  words: Partial<RunWords> & { pipeline: string },
): Promise<Run[]> {
  if (!about || words.date || words.time) return [];
  const catalog = await readCatalog();
  const pipeline = findPipeline(catalog, words.pipeline);
  const key = words.partition && findPartitionOf(catalog, pipeline, words.partition);
  return about.runs.filter((run) => run.pipeline === pipeline.name && (!key || run.partition === key));
}

/** `lookUp` adds what is slow to find, once the form is sure to open in time. */
export function openPicker(
  context: Context,
  picked: Picked,
  lookUp?: () => Promise<Partial<Picked>>,
): Promise<void> {
  return context.openModal(formTitle(picked.verb), async () =>
    pickerForm({ ...picked, ...(await lookUp?.()) }),
  );
}

/** The runs that the words name: at least one, oldest first. */
export async function runsNamed(
  context: Context,
  words: Partial<RunWords> & RunQuery,
): Promise<[Run, ...Run[]]> {
  const { services, actor } = context;
  const catalog = await context.readCatalog();
  const pipeline = findPipeline(catalog, words.pipeline);
  if (words.partition && !pipeline.partitions) {
    const known = ["downstream", "today", "yesterday", ...pipeline.tasks.map(({ name }) => name)];
    const hint =
      didYouMean(words.partition, known) || " Dates look like yesterday, mon, 5 Mar or 2027-03-05.";
    throw new Refusal(
      "invalid",
      `"${words.partition.slice(0, 80)}" is not a date, a time or a task, and ${pipeline.name} has no ${partitionWord()}s.${hint}`,
    );
  }
  const discussed = await threadRuns(context, words);
  const failed = discussed.filter(({ state }) => state === "failed");
  const [first, ...others] =
    [failed, discussed].find((runs) => runs.length > 0) ?? (await findRuns(services, actor, words));
  if (first) return [first, ...others];

  const { date, to, time, partition } = words;
  if (!date && !time) {
    throw new Refusal(
      "not_found",
      `${pipeline.name} has no runs${partition ? ` for ${partition}` : ""} yet. "${slash("trigger")} ${pipeline.name}" starts one.`,
    );
  }
  const when = [
    date && (to ? `from ${day(date)} to ${day(to)}` : `on ${day(date)}`),
    time && `at ${time}`,
    partition && `for ${partition}`,
  ];
  const keys = pipeline.partitions ? catalog.partitionsOf(pipeline.partitions).map(({ key }) => key) : [""];
  const hasSlot = keys.some((key) => {
    const timetable = catalog.timetableOf(pipeline.name, key);
    const [slot] = date && timetable ? slotsOnDates(withoutGaps(timetable), date, to ?? date) : [];
    return slot !== undefined;
  });
  const isDayOff = !hasSlot && isSlotted(pipeline, catalog.pipelines) && date;
  const remedy =
    date && !time && date <= todayOf(context) && hasSlot && isSlotted(pipeline, catalog.pipelines)
      ? `"${slash("pipelines")} backfill ${pipeline.name} ${date}${to ? ` to ${to}` : ""}" creates missing runs.`
      : `${isDayOff ? "It is not scheduled then. " : ""}"${slash("pipelines")} history ${pipeline.name}" lists its runs, with times in its own zone.`;
  throw new Refusal("not_found", `${pipeline.name} has no run ${when.filter(Boolean).join(" ")}. ${remedy}`);
}
