import type { ChangeReader } from "../../model/change.ts";
import { MINUTE, SECOND } from "../../model/clock.ts";
import type { Duty } from "../../model/duty.ts";
import { messageOf } from "../../model/errors.ts";
import { isFinalRun } from "../../model/run.ts";
import type { Services } from "../../services.ts";
import type { Datadog } from "./client.ts";
import { flush, sendUnsent } from "./flush.ts";
import { readGauges } from "./gauges.ts";
import { FLUSH_SECONDS, gaugeSeries } from "./metric.ts";
import { takeTurn } from "../tables/datadog.ts";

/** Register it only when Datadog is set up: nothing else would claim its changes. */
export const metricsReader: ChangeReader = {
  name: "metrics",
  wants: (change) =>
    change.kind === "task"
      ? change.what !== "progress"
      : change.state === "running" || isFinalRun(change.state),
  urgent: false,
};

/**
 * Counting and sending are separate duties, so that changes go on being claimed while Datadog hangs. Metrics and
 * events are sent separately too, since Datadog can fail or throttle one while it accepts the other.
 */
export function metricsDuties(services: Services, slackHealth?: () => { state: string }): Duty[] {
  const { db, env, log, queue } = services;
  if (!env.DD_API_KEY) return [];
  const every = FLUSH_SECONDS * SECOND;
  let connected: Datadog | undefined;

  /** A failure waits for the next pass, and is logged once. `send` says whether it has more to send. */
  function sending(what: string, send: (datadog: Datadog, now: Date) => Promise<boolean>): Duty["pass"] {
    let isFailing = false;
    return async (now) => {
      try {
        connected ??= (await import("./client.ts")).connectDatadog(env);
        const more = await send(connected, now);
        isFailing = false;
        return more ? now : undefined;
      } catch (error) {
        if (!isFailing)
          log.warn(`${what} cannot be sent to Datadog; it will be tried again: ${messageOf(error)}`);
        isFailing = true;
        return undefined;
      }
    };
  }

  async function count(now: Date): Promise<undefined> {
    if (!(await flush(services, now))) return;
    queue.wake("datadog");
    queue.wake("datadog-events");
  }

  async function sendMetrics(datadog: Datadog, now: Date): Promise<boolean> {
    // Gauges are not stored: one that could not be sent is soon out of date.
    if (await takeTurn(db, "gauged_at", now, MINUTE))
      await datadog.sendSeries(await readGauges(services, now));
    return sendUnsent(services, datadog, "samples");
  }

  const sendEvents = (datadog: Datadog): Promise<boolean> => sendUnsent(services, datadog, "event");

  /** Only the process that holds the connection knows how it is. */
  async function sendSlackHealth(datadog: Datadog, now: Date): Promise<boolean> {
    const state = slackHealth?.().state ?? "off";
    if (state !== "off")
      await datadog.sendSeries([gaugeSeries("slack.connected", [], Number(state === "connected"), now)]);
    return false;
  }

  return [
    { name: metricsReader.name, role: "scheduler", every, pass: count },
    { name: "datadog", role: "scheduler", every, pass: sending("A batch of metrics", sendMetrics) },
    { name: "datadog-events", role: "scheduler", every, pass: sending("An event", sendEvents) },
    { name: "datadog-slack", role: "slack", every: MINUTE, pass: sending("Slack's health", sendSlackHealth) },
  ];
}
