import type { ChangeReader } from "../model/change.ts";
import { MINUTE, SECOND } from "../model/clock.ts";
import type { Duty } from "../model/duty.ts";
import { messageOf } from "../model/errors.ts";
import { isFinalRun } from "../model/run.ts";
import type { Services } from "../services.ts";
import type { Datadog } from "./client.ts";
import { flush, takeTurn } from "./flush.ts";
import { FLUSH_SECONDS } from "./metric.ts";

/** Register it only when Datadog is set up: nothing else would claim its changes. */
export const metricsReader: ChangeReader = {
  name: "metrics",
  wants: (change) =>
    change.kind === "task"
      ? change.what !== "progress"
      : change.state === "running" || isFinalRun(change.state),
  urgent: false,
};

/** Counting and sending are duties apart, so that changes go on being claimed while Datadog hangs. */
export function metricsDuties(services: Services): Duty[] {
  const { db, env, log, queue } = services;
  if (!env.DD_API_KEY) return [];
  const every = FLUSH_SECONDS * SECOND;
  let datadog: Datadog | undefined;
  let isFailing = false;

  async function send(now: Date): Promise<boolean> {
    const [{ connectDatadog }, { readGauges }, { sendUnsent }] = await Promise.all([
      import("./client.ts"),
      import("./gauges.ts"),
      import("./send.ts"),
    ]);
    datadog ??= connectDatadog(env);
    // Gauges are not stored: one that could not be sent is soon out of date.
    if (await takeTurn(db, "gauged_at", now, MINUTE))
      await datadog.sendSeries(await readGauges(services, now));
    return sendUnsent(services, datadog);
  }

  return [
    {
      name: metricsReader.name,
      role: "scheduler",
      every,
      async pass(now) {
        if (await flush(services, now)) queue.wake("datadog");
        return undefined;
      },
    },
    {
      name: "datadog",
      role: "scheduler",
      every,
      async pass(now) {
        try {
          const more = await send(now);
          if (isFailing) log.info("Datadog takes metrics again");
          isFailing = false;
          return more ? now : undefined;
        } catch (error) {
          if (!isFailing) log.warn(`Metrics cannot be sent to Datadog, and are kept: ${messageOf(error)}`);
          isFailing = true;
          return undefined;
        }
      },
    },
  ];
}
