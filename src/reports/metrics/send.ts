import { later } from "../../model/clock.ts";
import type { Services } from "../../services.ts";
import type { Datadog, DatadogEvent } from "./client.ts";
import { OLDEST_POINT } from "./flush.ts";
import { type Sample, seriesOf } from "./metric.ts";
import { statusOf } from "./status.ts";

type Unsent = { id: number; at: Date } & (
  | { kind: "samples"; body: Sample[] }
  | { kind: "event"; body: DatadogEvent }
);

const SENDS_IN_PASS = 20;

/** Sends the stored batches or events, oldest first and one in memory at a time. True if more are left. */
export async function sendUnsent(
  { db, clock, log }: Services,
  datadog: Datadog,
  kind: Unsent["kind"],
): Promise<boolean> {
  for (let sends = 0; sends < SENDS_IN_PASS; sends++) {
    const [next] = await db.query<Unsent>(
      `update datadog_unsent set held_until = now() + interval '2 minutes'
       where id = (
         select id from datadog_unsent where kind = $1 and held_until < now() and (kind = 'event' or at >= $2)
         order by id limit 1 for update skip locked
       ) returning id, kind, at, body`,
      [kind, later(clock.now(), -OLDEST_POINT)],
    );
    if (!next) return false;
    try {
      if (next.kind === "event") await datadog.sendEvent(next.body);
      else await datadog.sendSeries(next.body.flatMap((sample) => seriesOf(sample, next.at)));
    } catch (error) {
      if (statusOf(error) !== 400 && statusOf(error) !== 413) {
        await db.query("update datadog_unsent set held_until = 'epoch' where id = $1", [next.id]);
        throw error;
      }
      log.error({ err: error, kind }, "Datadog refused a submission for its content, so it is dropped");
    }
    await db.query("delete from datadog_unsent where id = $1", [next.id]);
  }
  return true;
}
