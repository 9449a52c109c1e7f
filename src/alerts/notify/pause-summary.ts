import { pauseSummaryMessage, type PauseToll } from "../../../blocks/alerts/notices.ts";
import { later, MINUTE } from "../../model/clock.ts";
import { groupedBy } from "../../model/group-by.ts";
import { type Pause, pauseTouches } from "../../model/pause.ts";
import { enqueue } from "../../platform/outbox/enqueue.ts";
import type { AlertWork } from "../incidents/incident-store.ts";
import { pauseOf } from "../forecast/steps.ts";

const LONGEST_WAIT_FOR_PLANNER = 5 * MINUTE;

type Ended = Pause & { endsAt: Date };

/** The pipelines that a pause held, in at least one partition. */
function pipelinesUnder({ catalog }: AlertWork, pause: Pause): string[] {
  const partition = pause.kind === "partition" ? pause.target : "";
  return [...catalog.pipelines.keys()].filter((pipeline) =>
    pauseTouches(catalog, pause, { pipeline, partition }),
  );
}

/** Undefined while the planner has yet to deal with the slots that passed. */
async function tollOf(work: AlertWork, pause: Ended): Promise<PauseToll[] | undefined> {
  const { tx, catalog, now } = work;
  const covered = [
    pipelinesUnder(work, pause),
    pause.kind === "partition" ? pause.target : null,
    pause.endsAt,
  ];
  const isCovered = "pipeline = any ($1) and ($2::text is null or partition = $2)";
  const unplanned = await tx.query<{ pipeline: string; partition: string }>(
    `select pipeline, partition from timetables where ${isCovered} and due_at < $3`,
    covered,
  );
  const waits = unplanned.some((timetable) => !pauseOf(catalog, timetable, now));
  if (waits && now < later(pause.endsAt, LONGEST_WAIT_FOR_PLANNER)) return undefined;
  return tx.query(
    `select pipeline, count(*) filter (where state = 'skipped') as skipped,
       count(*) filter (where state <> 'skipped') as catching_up, count(*) filter (where deadline < $3) as waived
     from runs where ${isCovered} and slot >= $4 and slot < $3 and state <> 'scheduled' group by pipeline order by pipeline`,
    [...covered, pause.startsAt],
  );
}

/** One message for each pause that has ended, in place of an alert for every deadline that it let pass. */
export async function summarisePauses(work: AlertWork): Promise<void> {
  const { services, tx, catalog, now } = work;
  const ended = await tx.query<Ended>(
    "select * from pauses where ends_at <= $1 and not exists (select from pause_summaries where pause_id = id) order by id",
    [now],
  );
  for (const pause of ended) {
    const toll = await tollOf(work, pause);
    if (!toll) continue;
    await tx.query("insert into pause_summaries values ($1)", [pause.id]);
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
          message: pauseSummaryMessage(pause, rows),
          priority: "normal",
          mode: "once",
        };
      }),
    );
  }
}
