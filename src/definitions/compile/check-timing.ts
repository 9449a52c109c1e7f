import { parseCron } from "../../model/calendar/cron.ts";
import { addDays, dayNumber } from "../../model/calendar/dates.ts";
import { nextSlot, ruleAt } from "../../model/calendar/timetable.ts";
import { dateIn, startOfDate, timeIn } from "../../model/calendar/zones.ts";
import { DAY, HOUR, later, MINUTE } from "../../model/clock.ts";
import { LIMITS } from "../../model/limits.ts";
import type { Pipeline, Sla } from "../../model/pipeline.ts";
import { FRESH, type PlannedEdge, type Slot } from "../../model/slot.ts";
import { edgesOf } from "../../model/schedules/edges.ts";
import { slotDeadline } from "../../model/calendar/deadlines.ts";
import type { SampleWorld } from "../trial/sample-world.ts";
import type { Path, ReportProblem } from "../source.ts";
import { checkGaps } from "./check-gaps.ts";

// Fixed dates, so that a definition is as valid tomorrow as today. Each starts a week and a month, which is when a
// child is furthest ahead of a weekly or monthly parent, and they lie on both sides of summer time.
const SAMPLE_DATES = ["2027-02-01", "2026-06-01"];
const LONG_WAIT = 2 * HOUR;
const DEEPEST_ANCESTOR = 30;

/** The latest slot among all that a run needs, directly or not. */
interface Wait {
  until: Date;
  pipeline: string;
}

interface Sample {
  slot: Slot;
  needs: PlannedEdge[];
  wait: Wait;
}

/** Finds deadlines that cannot be met and waits that are probably mistakes, by planning a few slots. */
export class TimingCheck {
  readonly #world: SampleWorld;
  readonly #waits = new Map<string, Wait>();

  constructor(world: SampleWorld) {
    this.#world = world;
  }

  check(pipeline: Pipeline, report: ReportProblem): void {
    warnOfCron(pipeline, report);
    if (pipeline.after.length === 0) return;
    const samples = SAMPLE_DATES.flatMap((date) => this.#sample(pipeline, date) ?? []);
    if (samples.some(({ needs }) => needs.length > LIMITS.parentsOfRun)) {
      return report(
        ["after"],
        `One run would need more than ${LIMITS.parentsOfRun} parent runs. Put a daily pipeline between them.`,
      );
    }
    checkGaps(pipeline, this.#world, report);
    const deadlines: [Path, Sla | undefined][] = [
      [["sla"], pipeline.sla],
      ...pipeline.tasks.map(({ name, sla }): [Path, Sla | undefined] => [["tasks", name, "sla"], sla]),
    ];
    for (const [path, sla] of deadlines) if (sla) this.#checkDeadline(pipeline, sla, samples, path, report);

    const slow = pipeline.schedule && samples.find(({ slot, wait }) => +wait.until - +slot.at > LONG_WAIT);
    if (!slow) return;
    const hours = Math.round((+slow.wait.until - +slow.slot.at) / HOUR);
    const message = `Its ${timeIn(slow.slot.at, slow.slot.zone)} run would wait some ${hours} hours, for ${describeWait(slow)}. For the period before, add "offset: -1".`;
    report(["after"], message, "warning");
  }

  #checkDeadline(pipeline: Pipeline, sla: Sla, samples: Sample[], path: Path, report: ReportProblem): void {
    const misses = ({ slot, needs, wait }: Sample): boolean =>
      wait.until >= slotDeadline(pipeline, sla, slot, needs);
    const missed = samples.find(misses);
    if (!missed) return;
    // A partition's own zone may bring it nearer to a parent that has none.
    const sameSet = pipeline.partitions === this.#world.pipelines.get(missed.wait.pipeline)?.partitions;
    const lateInMonth = this.#sample(pipeline, "2027-02-28", DAY - MINUTE);
    const always = sameSet && samples.every(misses) && (!lateInMonth || misses(lateInMonth));
    const verdict = always ? "can never be met" : "cannot always be met";
    const message = `This deadline ${verdict}: the run waits for ${describeWait(missed)}. Move the deadline, or add "offset: -1" in "after".`;
    report(path, message, always ? "error" : "warning");
  }

  #sample(pipeline: Pipeline, date: string, intoDay = 0): Sample | undefined {
    const timetable = this.#world.timetableOf(pipeline.name, "");
    const rule = timetable && ruleAt(timetable, new Date(date));
    // Times that come from partitions are not known here.
    if (!timetable || !rule || rule.times) return undefined;
    const from = later(startOfDate(date, rule.zone), (rule.cadence === "intraday" ? intoDay : 0) - 1);
    const slot = nextSlot(timetable, from);
    if (!slot) return undefined;
    const needs = edgesOf(pipeline, "", slot, this.#world);
    return { slot, needs, wait: this.#waitOf(pipeline, slot, 0, needs) };
  }

  #waitOf(pipeline: Pipeline, slot: Slot, depth: number, needs?: PlannedEdge[]): Wait {
    const key = `${pipeline.name} ${slot.key}`;
    const known = this.#waits.get(key);
    if (known) return known;
    let wait = { until: slot.at, pipeline: pipeline.name };
    const latest = new Map<string, Date>();
    for (const need of needs ?? (depth < DEEPEST_ANCESTOR ? edgesOf(pipeline, "", slot, this.#world) : [])) {
      const newest = need.key !== FRESH && need.slot > (latest.get(need.pipeline) ?? 0);
      if (newest && need.pipeline !== pipeline.name) latest.set(need.pipeline, need.slot);
    }
    for (const [name, at] of latest) {
      const [parent, timetable] = [this.#world.pipelines.get(name), this.#world.timetableOf(name, "")];
      const parentSlot = timetable && !ruleAt(timetable, at)?.times && nextSlot(timetable, later(at, -1));
      const inherited = parent && parentSlot && this.#waitOf(parent, parentSlot, depth + 1);
      if (inherited && inherited.until > wait.until) wait = inherited;
    }
    this.#waits.set(key, wait);
    return wait;
  }
}

function describeWait({ slot, wait }: Sample): string {
  const days = dayNumber(dateIn(wait.until, slot.zone)) - dayNumber(slot.date);
  const day = ["the same day", "the next day"][days] ?? `${days} days later`;
  return `the run of ${wait.pipeline} at ${timeIn(wait.until, slot.zone)} ${day}`;
}

/** Valid cron that seldom means what its author thought. */
function warnOfCron({ schedule }: Pipeline, report: ReportProblem): void {
  if (!schedule || !("cron" in schedule)) return;
  const { eitherDay, firesOn, times } = parseCron(schedule.cron);
  const warn = (message: string): void => report(["schedule"], message, "warning");
  if (eitherDay) {
    const days = Array.from({ length: 31 }, (_, day) => day + 1).filter((day) =>
      firesOn(dayNumber(addDays("2027-02-28", day))),
    );
    const preview = days.length > 0 ? ` In a March that starts on a Monday: ${days.join(", ")}.` : "";
    warn(
      `With both day fields set, it fires when either matches.${preview} The first Monday alone is "1#1".`,
    );
  }
  const step = Number(/^\*\/(\d+) /.exec(schedule.cron)?.[1] ?? 1);
  if (60 % step !== 0) {
    const preview = times.slice(0, 4).map((time) => timeIn(new Date(time), "UTC"));
    warn(
      `The minutes start again each hour, so this is not every ${step} minutes: ${preview.join(", ")}. For that, use "every: ${step}m".`,
    );
  }
}
