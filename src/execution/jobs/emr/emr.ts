import type { JobOutcome, JobType, StopOutcome } from "../../../definitions/job-type.ts";
import { MINUTE } from "../../../model/clock.ts";
import { messageOf, PermanentError } from "../../../model/errors.ts";
import { bookCall, type Quota, takeCall } from "../../tables/platform-quotas.ts";
import { awsConnection, awsOf, probeAws } from "../aws/connection.ts";
import { TurnedAway } from "../remote/once.ts";
import { untilAnswered } from "../remote/tracking.ts";
import {
  advance,
  clusterHasEnded,
  clusterLaunch,
  type EmrHandle,
  isLaunching,
  stepLaunch,
  stillRunning,
  trace,
} from "./advance.ts";
import { EmrClient } from "./client.ts";
import { stopStep } from "./stop-step.ts";
import { type Context, emrSchema, type EmrSettings } from "./settings.ts";

type Stopping = Promise<StopOutcome>;

/** An account gets bursts of 10 and 30 calls a minute of each kind. The rest is left for its other users. */
const BURST = 5;
const POLLS_PER_MINUTE = 20;
/** After an outage every booked call is due at once, so one this late is booked again. */
const BOOKING_LASTS = 20_000;

/** The request was wrong, as opposed to the credentials: those can be mended while the job goes on. */
function isMistake(error: unknown): boolean {
  return error instanceof PermanentError && /^(InvalidRequest|Validation)/.test(error.message);
}

/** Starts and stops have quotas of their own, so that neither queues behind thousands of polls. */
function quotaOf({ aws }: EmrClient, purpose: "start" | "poll" | "stop"): Quota {
  const spacing = MINUTE / (aws.emrPollsPerMinute ?? POLLS_PER_MINUTE);
  return { key: `emr ${purpose} ${aws.endpoint ?? aws.region}`, spacing, burst: BURST };
}

async function advanceWithinQuota(
  context: Context,
  { turn, ...handle }: EmrHandle,
): Promise<JobOutcome<EmrHandle>> {
  const client = new EmrClient(await awsOf(context));

  const now = context.now().getTime();
  const quota = quotaOf(client, isLaunching(context.settings, handle) ? "start" : "poll");
  const booked =
    turn && now - turn < BOOKING_LASTS ? turn : (await bookCall(context.sql, quota, context.now())).getTime();
  if (booked > now) return stillRunning(client, context, { ...handle, turn: booked }, booked - now);
  try {
    return await advance(client, context, handle);
  } catch (error) {
    if (isMistake(error)) return { state: "failed", error: messageOf(error), permanent: true };
    if (!(error instanceof TurnedAway) || !error.message.includes("Throttl")) throw error;
    return stillRunning(client, context, handle, Math.round(MINUTE * (0.5 + Math.random() / 2)));
  }
}

/** Nothing runs on a cluster that EMR does not know. Any other refusal leaves that open. */
function unlessUnknown(error: unknown): undefined {
  if (error instanceof PermanentError && error.message.startsWith("InvalidRequest")) return undefined;
  throw error;
}

async function stopCluster(client: EmrClient, context: Context, known: string | undefined): Stopping {
  const found = known ? { id: known } : await trace(context, clusterLaunch(client, context));
  if (typeof found === "string") return found === "none" ? "stopped" : "stopping";
  const cluster = await client.cluster(found.id).catch(unlessUnknown);
  if (!cluster || clusterHasEnded(cluster)) return "stopped";
  if (cluster.Status?.State !== "TERMINATING") await client.terminate(found.id);
  return "stopping";
}

async function stopSteps(client: EmrClient, context: Context, cluster: string, added: string[]): Stopping {
  const next = await trace(context, stepLaunch(client, context, added.length));
  if (next === "unsure") return "stopping";
  const id = next === "none" ? added.at(-1) : next.id;
  const step = id && (await client.step(cluster, id).catch(unlessUnknown));
  return step ? stopStep(client, context, cluster, step) : "stopped";
}

export const emrJob: JobType<EmrSettings, EmrHandle> = {
  name: "emr",
  schema: emrSchema,
  literal: ["connection"],
  connections: { aws: awsConnection },
  adopts: true,
  start: (context) => advanceWithinQuota(context, { steps: [] }),
  check: (handle, context) => untilAnswered(advanceWithinQuota(context, handle)),
  async cancel(handle, context) {
    const { observe, cluster, steps } = context.settings;
    if (observe) return "stopped";
    const client = new EmrClient(await awsOf(context));
    if (!(await takeCall(context.sql, quotaOf(client, "stop"), context.now()))) return "stopping";
    if (cluster && steps) return stopSteps(client, context, cluster, handle?.steps ?? []);
    return stopCluster(client, context, cluster ?? handle?.cluster);
  },
  nameOf: ({ cluster, steps }) =>
    steps.length > 0 ? `EMR step ${steps.at(-1)}` : cluster && `EMR cluster ${cluster}`,
  probe: probeAws,
};
