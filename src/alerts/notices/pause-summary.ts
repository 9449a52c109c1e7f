import { later, MINUTE } from "../../model/clock.ts";
import { groupedBy } from "../../model/group-by.ts";
import { pauseOf, pauseTouches } from "../../model/pause.ts";
import { enqueue } from "../../platform/outbox/enqueue.ts";
import { pauseToll } from "../../scheduler/tables/runs/alerting.ts";
import { timetablesDueBefore } from "../../scheduler/tables/timetables.ts";
import { markSummarised, unsummarisedPauses } from "../tables/notices.ts";
import type { AlertWork } from "../work.ts";

const LONGEST_WAIT_FOR_PLANNER = 5 * MINUTE;

/** One message for each pause that has ended, in place of an alert for every deadline that it let pass. */
export async function summarisePauses(work: AlertWork): Promise<void> {
  const { services, tx, catalog, now } = work;
  const { render, project } = services;
  for (const pause of await unsummarisedPauses(tx, now)) {
    const partition = pause.kind === "partition" ? pause.target : "";
    const held = [...catalog.pipelines.keys()].filter((pipeline) =>
      pauseTouches(catalog, pause, { pipeline, partition }),
    );
    // The planner must first skip or catch up the slots that passed.
    const unplanned = await timetablesDueBefore(tx, held, partition || null, pause.endsAt);
    const waits = unplanned.some((timetable) => !pauseOf(catalog, timetable, now));
    if (waits && now < later(pause.endsAt, LONGEST_WAIT_FOR_PLANNER)) continue;
    const toll = await pauseToll(tx, held, partition || null, pause);
    await markSummarised(tx, pause.id);
    // A pipeline that another pause still holds has not resumed.
    const byChannel = groupedBy(
      toll.filter(({ pipeline }) => !pauseOf(catalog, { pipeline, partition }, pause.endsAt)),
      ({ pipeline }) => catalog.pipelines.get(pipeline)?.alerts.channel ?? project.settings.channels.alerts,
    );
    for (const [to, rows] of byChannel) {
      const key = `pause-summary:${pause.id}:${to}`;
      const message = render.pauseSummaryMessage(pause, rows);
      if (to) await enqueue(services, tx, [{ key, to, message, priority: "normal", mode: "once" }]);
    }
  }
}
