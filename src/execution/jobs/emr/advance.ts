import { SECOND } from "../../../model/clock.ts";
import { consoleLink } from "../aws/connection.ts";
import type { JobContext, JobOutcome } from "../../../definitions/job-type.ts";
import { describeWindow, isWithin, nextCheck, observedWindow, underway } from "../remote/tracking.ts";
import { createdAt, type EmrClient } from "./client.ts";
import { clusterLaunch, launchOnce, stepLaunch } from "./launch.ts";
import type { EmrSettings } from "./settings.ts";
import { clusterHasEnded, emrFailure, nameOf, stepCompleted, stepIsOpen } from "./verdict.ts";

export type EmrHandle = {
  cluster?: string;
  /** The steps added or found so far. All but the last have completed. */
  steps: string[];
  detail?: string;
  /** When the quota lets us call next, in epoch milliseconds. */
  turn?: number;
};

type Context = JobContext<EmrSettings>;
type Outcome = JobOutcome<EmrHandle>;

const SHORTEST_WAIT = 10 * SECOND;
const IN_DOUBT = "EMR to show whether a request that got no reply arrived";

function linkTo(client: EmrClient, cluster: string | undefined): string | undefined {
  return cluster && consoleLink(client.aws, "emr", `/clusterDetails/${cluster}`);
}

export function stillRunning(
  client: EmrClient,
  context: Context,
  handle: EmrHandle,
  checkIn?: number,
): Outcome {
  return underway(context, handle, {
    detail: handle.detail ?? "its turn to call EMR",
    link: linkTo(client, handle.cluster),
    checkIn: checkIn ?? Math.max(nextCheck(context), SHORTEST_WAIT),
  });
}

function finish(client: EmrClient, { cluster, steps }: EmrHandle, error?: string): Outcome {
  const link = linkTo(client, cluster);
  return error ? { state: "failed", error, link } : { state: "succeeded", output: { cluster, steps }, link };
}

async function followCluster(client: EmrClient, context: Context, id: string): Promise<Outcome> {
  const cluster = await client.cluster(id);
  const state = cluster.Status?.State ?? "STARTING";
  if (clusterHasEnded(cluster) || state === "WAITING") {
    const steps = await client.steps(id);
    const idle = steps.length > 0 && !steps.some(stepIsOpen);
    if (clusterHasEnded(cluster) || (idle && !context.settings.create)) {
      const ids = steps.map((step) => step.Id!).reverse();
      return finish(client, { cluster: id, steps: ids }, emrFailure(cluster, steps));
    }
    if (idle) await client.terminate(id);
  }
  return stillRunning(client, context, {
    cluster: id,
    steps: [],
    detail: `EMR cluster ${id} (${state.toLowerCase()})`,
  });
}

/** Steps are added one at a time, since on a shared cluster nothing else would stop the next after a failure. */
async function followSteps(
  client: EmrClient,
  context: Context,
  cluster: string,
  steps: string[],
): Promise<Outcome> {
  const current = steps.at(-1);
  if (current) {
    const step = await client.step(cluster, current);
    if (!step || stepIsOpen(step)) {
      const detail = `EMR step ${step ? `${nameOf(step)} (${step.Status?.State?.toLowerCase()})` : current}`;
      return stillRunning(client, context, { cluster, steps, detail });
    }
    if (!stepCompleted(step))
      return finish(client, { cluster, steps }, emrFailure(await client.cluster(cluster), [step]));
    if (steps.length >= (context.settings.steps?.length ?? 1)) return finish(client, { cluster, steps });
  }
  const added = await launchOnce(context, stepLaunch(client, context, steps.length));
  if (!added) return stillRunning(client, context, { cluster, steps, detail: IN_DOUBT });
  return stillRunning(client, context, { cluster, steps: [...steps, added], detail: `EMR step ${added}` });
}

async function watch(client: EmrClient, context: Context): Promise<Outcome> {
  const { cluster, name } = context.settings;
  const window = observedWindow(context);
  const listed = await (cluster
    ? client.steps(cluster, window.from)
    : client.clusters(window.from, window.to));
  const id = listed.find((item) => item.Name === name && isWithin(createdAt(item), window))?.Id;
  if (!id)
    return stillRunning(client, context, {
      cluster,
      steps: [],
      detail: `EMR to run ${name} ${describeWindow(window)}`,
    });
  return stillRunning(client, context, {
    cluster: cluster ?? id,
    steps: cluster ? [id] : [],
    detail: `EMR's ${name}`,
  });
}

/** Whether `advance` will next create a cluster or step, as opposed to polling one. */
export function isLaunching({ create, steps }: EmrSettings, handle: EmrHandle): boolean {
  return create ? !handle.cluster : !!steps && handle.steps.length === 0;
}

/** Starts or polls the job once. It makes at most one API call of each kind unless a list has several pages. */
export async function advance(client: EmrClient, context: Context, handle: EmrHandle): Promise<Outcome> {
  const { create, cluster, steps, name } = context.settings;
  if (name && !(cluster ? handle.steps[0] : handle.cluster)) return watch(client, context);
  if (cluster && (steps || name)) return followSteps(client, context, cluster, handle.steps);
  if (!create || handle.cluster) return followCluster(client, context, handle.cluster ?? cluster!);
  const id = await launchOnce(context, clusterLaunch(client, context));
  return stillRunning(client, context, {
    cluster: id,
    steps: [],
    detail: id ? `EMR cluster ${id} (starting)` : IN_DOUBT,
  });
}
