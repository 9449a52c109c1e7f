import type { Cluster, StepSummary } from "@aws-sdk/client-emr";
import { MINUTE, SECOND } from "../../../model/clock.ts";
import { consoleLink } from "../aws/connection.ts";
import type { JobOutcome } from "../../../definitions/job-type.ts";
import {
  describeWindow,
  isOverdue,
  isWithin,
  nextCheck,
  observedWindow,
  underway,
  untilAnswered,
} from "../remote/tracking.ts";
import { createdAt, type EmrClient } from "./client.ts";
import type { Context, EmrSettings } from "./settings.ts";
import { sendNoted, sentAt } from "../remote/once.ts";

/** One thing that we create in EMR: the cluster, or one step. */
interface Launch {
  tag: string;
  find: () => Promise<string | undefined>;
  send: () => Promise<string>;
}

/** How long something new may take to be listed. Until then, not finding it proves nothing. */
const LISTING_DELAY = 3 * MINUTE;

function idTagged(items: { Id?: string; Name?: string }[], tag: string): string | undefined {
  return items.find((item) => item.Name?.endsWith(`[${tag}]`))?.Id;
}

export function clusterLaunch(client: EmrClient, context: Context): Launch {
  const tag = context.key;
  return {
    tag,
    find: async () => idTagged(await client.clusters(context.startedAt), tag),
    send: () => client.createCluster(context.settings, `${context.run.pipeline} ${context.task}`, tag),
  };
}

export function stepLaunch(client: EmrClient, context: Context, index: number): Launch {
  const { cluster, steps } = context.settings;
  const tag = `${context.key}-${index + 1}`;
  return {
    tag,
    find: async () => idTagged(await client.steps(cluster!, context.startedAt), tag),
    send: () => client.addStep(cluster!, steps![index]!, `${context.run.pipeline} ${context.task}`, tag),
  };
}

/** What became of a launch whose reply we have not stored. */
export async function trace(
  context: Context,
  { tag, find }: Launch,
): Promise<{ id: string } | "unsure" | "none"> {
  const sent = sentAt({ ...context, key: tag });
  if (!sent) return "none";
  const id = await untilAnswered(find());
  if (id) return { id };
  return context.now().getTime() - sent.getTime() < LISTING_DELAY ? "unsure" : "none";
}

/** Its id, or undefined while it is too early to say whether an earlier request arrived. */
async function launchOnce(context: Context, launch: Launch): Promise<string | undefined> {
  const found = await trace(context, launch);
  if (found === "unsure") return undefined;
  const id = found === "none" ? await sendNoted({ ...context, key: launch.tag }, launch.send) : found.id;
  context.log(`${found === "none" ? "Started" : "Found"} ${id}`);
  return id;
}

export type EmrHandle = {
  cluster?: string;
  /** The steps added or found so far. All but the last have completed. */
  steps: string[];
  detail?: string;
  /** When the quota lets us call next, in epoch milliseconds. */
  turn?: number;
};

type Outcome = JobOutcome<EmrHandle>;

const SHORTEST_WAIT = 10 * SECOND;
const IN_DOUBT = "EMR to show whether a request that got no reply arrived";

export function stepIsOpen(step: StepSummary): boolean {
  return ["PENDING", "RUNNING", "CANCEL_PENDING"].includes(step.Status?.State ?? "PENDING");
}

function stepCompleted(step: StepSummary): boolean {
  return step.Status?.State === "COMPLETED";
}

export function clusterHasEnded(cluster: Cluster): boolean {
  return cluster.Status?.State?.startsWith("TERMINATED") ?? false;
}

function reasonOf(cluster: Cluster): string {
  const { Code, Message } = cluster.Status?.StateChangeReason ?? {};
  return [Code, Message].filter(Boolean).join(": ") || "no reason given";
}

/**
 * Why the work did not succeed, or undefined if it did. `TERMINATED` and even `ALL_STEPS_COMPLETED` are also what a
 * cluster with failed steps ends as, so only the steps can show success.
 */
function emrFailure(cluster: Cluster, steps: StepSummary[]): string | undefined {
  const failed = steps.findLast((step) => step.Status?.State === "FAILED");
  if (failed) {
    const { Reason, Message, LogFile } = failed.Status?.FailureDetails ?? {};
    const cause = [Reason, Message].filter(Boolean).join(" ") || "EMR gives no reason";
    return `EMR step ${nameOf(failed)} failed: ${cause}${LogFile ? `\nIts log: ${LogFile}` : ""}`;
  }
  // A bad subnet or role shows only here: the steps are merely cancelled.
  if (cluster.Status?.State === "TERMINATED_WITH_ERRORS")
    return `EMR cluster ${cluster.Id} failed: ${reasonOf(cluster)}`;
  if (steps.length === 0)
    return `EMR cluster ${cluster.Id} ended without running a step (${reasonOf(cluster)})`;
  const unfinished = steps.findLast((step) => !stepCompleted(step));
  if (!unfinished) return undefined;
  const ending = cluster.Status?.State?.startsWith("TERMINAT")
    ? ` as its cluster ended (${reasonOf(cluster)})`
    : "";
  return `EMR step ${nameOf(unfinished)} was ${unfinished.Status?.State?.toLowerCase()}${ending}`;
}

/** Without our key, which would keep one failure from being grouped with the next. */
function nameOf(step: StepSummary): string {
  return (step.Name ?? "").replace(/ \[[\w-]+\]$/, "");
}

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
  const detail = `EMR cluster ${id} (${state.toLowerCase()})`;
  return stillRunning(client, context, { cluster: id, steps: [], detail });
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
  if (!id && isOverdue(context))
    return { state: "failed", error: `EMR has not run ${name} for ${context.slot!.toISOString()}` };
  const found = cluster ? { cluster, steps: id ? [id] : [] } : { cluster: id, steps: [] };
  const detail = id ? `EMR's ${name}` : `EMR to run ${name} ${describeWindow(window)}`;
  return stillRunning(client, context, { ...found, detail });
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
  const detail = id ? `EMR cluster ${id} (starting)` : IN_DOUBT;
  return stillRunning(client, context, { cluster: id, steps: [], detail });
}
