import { Command } from "commander";
import { ruleAt, slotsBetween } from "../model/calendar/timetable.ts";
import { dateIn, findZone, timeIn, zoneProblem } from "../model/calendar/zones.ts";
import { listProblems, type Project } from "../definitions/project.ts";
import { sampleWorld } from "../definitions/trial/sample-world.ts";
import { systemClock } from "../model/clock.ts";
import { distancesFrom } from "../model/catalog.ts";
import { Refusal } from "../model/errors.ts";
import type { Pipeline } from "../model/pipeline.ts";
import { FRESH, type PlannedEdge, type Slot } from "../model/slot.ts";
import { didYouMean } from "../model/text/suggest.ts";
import { edgesOf } from "../model/schedules/edges.ts";
import { ruleProblem } from "../model/schedules/schedule-of.ts";
import { slotDeadline } from "../model/calendar/deadlines.ts";
import { readProject } from "../built-in.ts";
import { print, table } from "../interfaces/cli/print.ts";
import { projectFolder } from "./project-folder.ts";
import { readMoment } from "../model/grammar/windows.ts";
import { groupedBy } from "../model/group-by.ts";
import { parentInWords } from "../model/schedules/in-words.ts";

interface PlanOptions {
  from?: string;
  to?: string;
  timezone?: string;
  value?: string[];
  json?: boolean;
}

interface PlannedRun {
  slot: Slot;
  needs: PlannedEdge[];
}

const SLOTS_BY_DEFAULT = 10;
/** Slots and parent runs together. */
const LONGEST_PLAN = 1_000_000;

export function command(): Command {
  return new Command("plan")
    .description(
      'List the slots in [from, to) and the parent runs that each needs, offline and ignoring "start" and "end".',
    )
    .argument("<pipeline>")
    .option("--from <time>", "a date or time, in the pipeline's zone unless it has an offset (default: now)")
    .option("--to <time>", `the same (default: ${SLOTS_BY_DEFAULT} slots on)`)
    .option("--timezone <zone>", "the zone of the partition to plan for")
    .option("--value <key=times...>", "a value of that partition, such as shifts=06:00,14:00")
    .option("--json", "print JSON")
    .action(async (name: string, options: PlanOptions) => {
      const project = await readProject(projectFolder());
      const pipeline = findDefinition(project, name);
      const runs = planRuns(project, pipeline, options);
      const data = runs.map(({ slot, needs }) => ({
        slot: slot.at,
        needs: needs.map((need) => ({
          pipeline: need.pipeline,
          slot: need.slot,
          ...(need.key === FRESH && { fresh: true }),
          ...(need.tasks && { tasks: need.tasks }),
          ...(namedKey(need) && { partition: need.partition }),
        })),
      }));
      print(options.json, data, options.json ? "" : describePlan(pipeline, runs));
    });
}

function findDefinition({ pipelines, problems }: Project, name: string): Pipeline {
  const pipeline =
    pipelines.find((each) => each.name === name) ??
    pipelines.find((each) => each.name.toLowerCase() === name.toLowerCase());
  if (pipeline) return pipeline;
  const names = pipelines.map((each) => each.name);
  const hint = didYouMean(name, names);
  const broken = problems.some((problem) => problem.pipeline === name);
  const message = broken ? `${name} could not be loaded.` : `There is no pipeline "${name}".${hint}`;
  throw new Refusal("not_found", `${listProblems(problems)}\n${message}`.trim());
}

function planRuns(project: Project, pipeline: Pipeline, options: PlanOptions): PlannedRun[] {
  const timezone = options.timezone && findZone(options.timezone);
  if (options.timezone && !timezone) throw new Refusal("invalid", zoneProblem(options.timezone));
  const values = Object.fromEntries((options.value ?? []).map((pair) => pair.split("=")));
  const byName = new Map(project.pipelines.map((each) => [each.name, each]));
  const parentsOf = (child: Pipeline): Pipeline[] =>
    child.after.flatMap((parent) => byName.get(parent.pipeline) ?? []);
  const outside = [pipeline, ...distancesFrom(pipeline, parentsOf).keys()]
    .flatMap(({ after }) => after)
    .find((parent) => !byName.has(parent.pipeline));
  if (outside)
    throw new Refusal(
      "invalid",
      `${pipeline.name} depends on ${outside.pipeline}, which is not in this folder, so its slots are not known here.`,
    );
  const world = sampleWorld(byName, { timezone, values });
  const calendar = pipeline.openDays ? undefined : pipeline.schedule?.calendar;
  if (calendar)
    throw new Refusal(
      "invalid",
      `The calendar "${calendar}" is not in this folder, so its days are not known here.`,
    );
  const timetable = world.timetableOf(pipeline.name, "");
  const zone = timetable && ruleAt(timetable, timetable.start)?.zone;
  const refuseSlotless = (each: Pipeline): never => {
    const problem = ruleProblem(each, world.partitionOf(each), world);
    const adHoc = `${each.name} is ad hoc: it has no slots, and runs when something starts it.`;
    throw new Refusal(
      "invalid",
      problem ? `${problem} Give the times with --value, as in --value shifts=06:00,14:00.` : adHoc,
    );
  };
  if (!timetable || !zone) return refuseSlotless(pipeline);
  for (const parent of pipeline.after.flatMap((each) => world.pipelines.get(each.pipeline) ?? [])) {
    if (!world.timetableOf(parent.name, "")) refuseSlotless(parent);
  }

  const from = readMoment(options.from ?? "now", systemClock.now(), zone, "from");
  const to = readMoment(options.to ?? "2999-01-01", systemClock.now(), zone, "to");
  if (to < from) throw new Refusal("invalid", "--to is before --from.");
  const runs: PlannedRun[] = [];
  let size = 0;
  for (const slot of slotsBetween(timetable, from, to)) {
    const needs = edgesOf(pipeline, "", slot, world);
    size += 1 + needs.length;
    if (size > LONGEST_PLAN)
      throw new Refusal("too_large", `That is more than ${LONGEST_PLAN} runs. Ask for a shorter time.`);
    if (runs.push({ slot, needs }) === SLOTS_BY_DEFAULT && !options.to) break;
  }
  return runs;
}

/** Offline, a set has only a stand-in key, so any other was named in `after`. */
function namedKey({ partition }: PlannedEdge): string | undefined {
  return partition === "" || partition === "*" ? undefined : partition;
}

function needText(need: PlannedEdge): string {
  return parentInWords({
    pipeline: need.pipeline,
    task: need.tasks?.join(" and "),
    partition: namedKey(need),
  });
}

function describePlan({ name, sla, schedule }: Pipeline, runs: PlannedRun[]): string {
  const zone = runs[0]?.slot.zone;
  if (!zone) return `${name} has no slot in that time.`;
  const local = (time: Date): string => `${dateIn(time, zone)} ${timeIn(time, zone)}`;
  const rows = runs.flatMap(({ slot, needs }) => {
    const parents = [...groupedBy(needs, needText)].map(([parent, own]) => {
      own.sort((a, b) => +a.slot - +b.slot);
      const [first, last] = [local(own[0]!.slot), local(own.at(-1)!.slot)];
      if (own[0]?.key === FRESH) return `${parent}: any run from ${first}`;
      return own.length === 1 ? `${parent}: ${first}` : `${parent}: ${own.length} runs, ${first} to ${last}`;
    });
    const due = sla ? local(slotDeadline({ name, schedule }, sla, slot, needs)) : "";
    return [[local(slot.at), due, parents[0]], ...parents.slice(1).map((parent) => ["", "", parent])];
  });
  return table([[`Slot (${zone})`, sla ? "Due" : "", rows[0]?.[2] ? "Needs" : ""], ...rows]);
}
