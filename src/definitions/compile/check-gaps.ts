import { day } from "../../model/calendar/labels.ts";
import { nextSlot, slotsBetween } from "../../model/calendar/timetable.ts";
import { startOfDate } from "../../model/calendar/zones.ts";
import { addDays } from "../../model/calendar/dates.ts";
import type { World } from "../../model/catalog.ts";
import { later } from "../../model/clock.ts";
import type { Dependency, Pipeline } from "../../model/pipeline.ts";
import { edgesOf } from "../../model/schedules/edges.ts";
import type { Slot, Timetable } from "../../model/slot.ts";
import type { ReportProblem } from "../source.ts";

// Fixed, so that a definition is as valid tomorrow as today.
const SAMPLE_FROM = new Date("2027-02-01");
const DAYS_SAMPLED = { plain: 35, withCalendar: 370 };
const MOST_GAPS = 6;

/** Warns of parent runs that fall between a pipeline's slots, so that none of its runs needs them. */
export function checkGaps(pipeline: Pipeline, world: World, report: ReportProblem): void {
  const timetable = pipeline.schedule && pipeline.after.length > 0 && world.timetableOf(pipeline.name, "");
  if (!timetable) return;
  const gaps = gapsIn(timetable, pipeline.openDays ? DAYS_SAMPLED.withCalendar : DAYS_SAMPLED.plain);
  pipeline.after.forEach(({ pipeline: parent }, index) => {
    const onParent = pipeline.after.filter((each) => each.pipeline === parent);
    const takesAny = onParent.some(({ fresh, since, only }) => fresh !== undefined || since || only);
    if (takesAny || parent === pipeline.name || onParent[0] !== pipeline.after[index]) return;
    for (const gap of gaps) {
      const missed = missedIn(gap, pipeline, onParent, world);
      if (!missed) continue;
      const message = `No run needs ${parent}'s run of ${day(missed.date)}, which falls between those for ${day(gap[0].date)} and ${day(gap[1].date)}. To take in every run, add "since: previous". If the newest will do, use "fresh".`;
      return report(["after", index], message, "warning");
    }
  });
}

/** Pairs of slots in a row whose periods, or days if they are intraday, have others between them. */
function gapsIn(timetable: Timetable, days: number): [Slot, Slot][] {
  const gaps: [Slot, Slot][] = [];
  let slot = nextSlot(timetable, SAMPLE_FROM);
  for (let step = 0; slot && step < days && gaps.length < MOST_GAPS; step++) {
    const end = slot.cadence === "intraday" ? startOfDate(addDays(slot.date, 1), slot.zone) : slot.period.end;
    const next = nextSlot(timetable, later(end, -1));
    const adjoins =
      slot.cadence === "intraday"
        ? next?.date === addDays(slot.date, 1)
        : +end === next?.period.start.getTime();
    if (next && !adjoins) gaps.push([slot, next]);
    slot = next;
  }
  return gaps;
}

function missedIn(gap: [Slot, Slot], child: Pipeline, after: Dependency[], world: World): Slot | undefined {
  const parent = world.timetableOf(after[0]!.pipeline, "");
  const [before, behind] = gap.map((slot) =>
    edgesOf({ ...child, after }, "", slot, world).map((edge) => +edge.slot),
  );
  if (!parent) return undefined;
  const from = before!.reduce((a, b) => Math.max(a, b)) + 1;
  const [missed] = slotsBetween(parent, new Date(from), new Date(behind!.reduce((a, b) => Math.min(a, b))));
  // Between two intraday pipelines, each run takes in all since the one before.
  return missed?.cadence === "intraday" && gap[0].cadence === "intraday" ? undefined : missed;
}
