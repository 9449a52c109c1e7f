import { later, MINUTE } from "../../model/clock.ts";
import { groupedBy } from "../../model/group-by.ts";
import type { EndedPause, PauseToll } from "../../model/notices.ts";
import { pauseOf, pauseTouches, type Pause } from "../../model/pause.ts";
import { enqueue } from "../../platform/outbox/enqueue.ts";
import { pauseToll } from "../../scheduler/tables/runs/alerting.ts";
import { timetablesDueBefore } from "../../scheduler/tables/timetables.ts";
import { markSummarised, unsummarisedPauses } from "../tables/notices.ts";
import type { AlertWork } from "../work.ts";

const LONGEST_WAIT_FOR_PLANNER = 5 * MINUTE;

/** The pipelines that a pause held, in at least one partition. */
function pipelinesUnder({ catalog }: AlertWork, pause: Pause): string[] {
  const partition = pause.kind === "partition" ? pause.target : "";
  return [...catalog.pipelines.keys()].filter((pipeline) =>
    pauseTouches(catalog, pause, { pipeline, partition }),
  );
}

/** Undefined while the planner has yet to deal with the slots that passed. */
async function tollOf(work: AlertWork, pause: EndedPause): Promise<PauseToll[] | undefined> {
  const { tx, catalog, now } = work;
  const pipelines = pipelinesUnder(work, pause);
  const partition = pause.kind === "partition" ? pause.target : null;
  const unplanned = await timetablesDueBefore(tx, pipelines, partition, pause.endsAt);
  const waits = unplanned.some((timetable) => !pauseOf(catalog, timetable, now));
  if (waits && now < later(pause.endsAt, LONGEST_WAIT_FOR_PLANNER)) return undefined;
  return pauseToll(tx, pipelines, partition, pause);
}

/** One message for each pause that has ended, in place of an alert for every deadline that it let pass. */
export async function summarisePauses(work: AlertWork): Promise<void> {
  const { services, tx, catalog, now } = work;
  const ended = await unsummarisedPauses(tx, now);
  for (const pause of ended) {
    const toll = await tollOf(work, pause);
    if (!toll) continue;
    await markSummarised(tx, pause.id);
    // A pipeline that another pause still holds has not resumed.
    const partition = pause.kind === "partition" ? pause.target : "";
    const byChannel = groupedBy(
      toll.filter(({ pipeline }) => !pauseOf(catalog, { pipeline, partition }, pause.endsAt)),
      ({ pipeline }) =>
        catalog.pipelines.get(pipeline)?.alerts.channel ?? services.project.settings.channels.alerts,
    );
    await enqueue(
      services,
      tx,
      [...byChannel].flatMap(([to, rows]) => {
        if (!to) return [];
        return {
          key: `pause-summary:${pause.id}:${to}`,
          to,
          message: services.render.pauseSummaryMessage(pause, rows),
          priority: "normal",
          mode: "once",
        };
      }),
    );
  }
}
