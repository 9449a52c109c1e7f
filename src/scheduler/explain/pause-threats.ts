import { nextSlot, previousSlot, slotsBetween } from "../../model/calendar/timetable.ts";
import { type Catalog, keyBelow, keysFor } from "../../model/catalog.ts";
import { newRun, wantedId, type WantedRun } from "../../model/runs/new-run.ts";
import { DAY, HOUR, later } from "../../model/clock.ts";
import { MOST_THREATS, type Pause, pipelinesUnder } from "../../model/pause.ts";
import type { Pipeline } from "../../model/pipeline.ts";
import type { Run } from "../../model/run.ts";
import type { PlannedEdge, Slot } from "../../model/slot.ts";
import { edgesOf } from "../../model/schedules/edges.ts";
import { findWanted } from "../tables/runs/load.ts";
import { slotDeadline } from "../../model/calendar/deadlines.ts";
import type { Sql } from "../../platform/storage/database.ts";
import { runsDueUnder } from "../tables/runs/lookups.ts";

/** Work that was held needs time to catch up, so a deadline this soon after the pause is threatened too. */
const CATCHING_UP = HOUR;
/** How far ahead a pause with no end looks for the first deadline that it threatens. */
const LONGEST_LOOK = 366 * DAY;
/** How many slots and parents are looked at, so that a pause over a huge fan-in is still answered at once. */
const MOST_STEPS = 50_000;

type Line = Omit<WantedRun, "slot"> & { paused: boolean };
type Threat = WantedRun & { deadline: Date };

const lineId = (pipeline: string, partition: string): string => `${pipeline}/${partition}`;

/** Each pipeline and key that is paused, or that depends on one that is. */
function linesUnder(catalog: Catalog, pause: Pause, pipelines: Pipeline[]): Map<string, Line> {
  const lines = new Map<string, Line>();
  const reach = (pipeline: Pipeline, key: string, paused: boolean): void => {
    const known = lines.has(lineId(pipeline.name, key));
    for (const partition of known ? [] : keysFor(catalog, pipeline, key)) {
      const id = lineId(pipeline.name, partition);
      if (!lines.has(id)) lines.set(id, { pipeline, partition, paused });
    }
  };
  for (const pipeline of pipelines) reach(pipeline, pause.kind === "partition" ? pause.target : "", true);
  for (const { pipeline, partition } of lines.values())
    for (const child of catalog.dependantsOf(pipeline.name)) reach(child, keyBelow(child, partition), false);
  return lines;
}

/** Only a schedule's next slot is stored, so the later ones are worked out from timetables. Soonest first. */
function comingThreats(catalog: Catalog, pause: Pause, pipelines: Pipeline[], now: Date): Threat[] {
  const { startsAt, endsAt } = pause;
  const lines = linesUnder(catalog, pause, pipelines);
  const answers = new Map<string, boolean>();
  let steps = 0;

  function needsFor({ pipeline, partition }: Line, slot: Slot): PlannedEdge[] {
    const needs = edgesOf(pipeline, partition, slot, catalog);
    steps += 1 + needs.length;
    return needs;
  }

  function isHeld(line: Line, slot: Slot, needs?: PlannedEdge[]): boolean {
    if (line.paused && slot.at >= startsAt && (!endsAt || slot.at < endsAt)) return true;
    if (slot.period.end <= startsAt || steps > MOST_STEPS) return false;
    const id = wantedId({ ...line, slot });
    if (!answers.has(id)) answers.set(id, (needs ?? needsFor(line, slot)).some(waitsForHeld));
    return answers.get(id)!;
  }

  function waitsForHeld(need: PlannedEdge): boolean {
    const line = lines.get(lineId(need.pipeline, need.partition));
    const timetable = line && !need.optional ? catalog.timetableOf(need.pipeline, need.partition) : undefined;
    const slot = timetable && nextSlot(timetable, later(need.slot, -1));
    return !!slot && isHeld(line!, slot);
  }

  let threats: Threat[] = [];
  let horizon = endsAt && later(endsAt, CATCHING_UP);
  for (const line of lines.values()) {
    const { pipeline, partition } = line;
    const timetable = catalog.timetableOf(pipeline.name, partition);
    if (!pipeline.sla || !timetable) continue;
    const from = new Date(Math.max(+now, +timetable.start, +(previousSlot(timetable, startsAt)?.at ?? 0)));
    for (const slot of slotsBetween(timetable, from, horizon ?? later(from, LONGEST_LOOK))) {
      if (steps > MOST_STEPS || (horizon && slot.at >= horizon)) break;
      const needs = needsFor(line, slot);
      const deadline = slotDeadline(pipeline, pipeline.sla, slot, needs);
      if (deadline <= startsAt || (horizon && deadline >= horizon) || !isHeld(line, slot, needs)) continue;
      threats.push({ pipeline, partition, slot, deadline });
      // A pause with no end threatens every deadline to come, so only the first of each is named.
      if (!endsAt) break;
      if (threats.length < 2 * MOST_THREATS) continue;
      threats = soonest(threats);
      horizon = threats.at(-1)!.deadline;
    }
  }
  return soonest(threats);
}

function soonest<Due extends { deadline: Date | null }>(all: Due[]): Due[] {
  return all.toSorted((a, b) => +a.deadline! - +b.deadline!).slice(0, MOST_THREATS);
}

/** Runs, here or downstream, that the pause holds up past or close to a deadline. One not stored yet has a negative id. */
export async function threatenedBy(sql: Sql, catalog: Catalog, pause: Pause, now: Date): Promise<Run[]> {
  const pipelines = pipelinesUnder(catalog, pause);
  const names = pipelines.map(({ name }) => name);
  const stored = await runsDueUnder(sql, pause, names, pause.endsAt && later(pause.endsAt, CATCHING_UP));
  if (stored.length === MOST_THREATS) return stored;
  const named = new Set(pause.endsAt ? [] : stored.map((run) => lineId(run.pipeline, run.partition)));
  const coming = comingThreats(catalog, pause, pipelines, now).filter(
    ({ pipeline, partition }) => !named.has(lineId(pipeline.name, partition)),
  );
  const existing = await findWanted(sql, coming);
  const listed = new Set(stored.map(({ id }) => id));
  const more = coming
    .map(
      ({ deadline, ...wanted }, index) =>
        existing.get(wantedId(wanted)) ?? {
          ...newRun(catalog, now, { ...wanted, id: -1 - index, origin: "schedule" }),
          deadline,
        },
    )
    .filter((run) => run.deadline && !run.finishedAt && !run.succeededAt && !listed.has(run.id));
  return soonest([...stored, ...more]);
}
