import type { V1ContainerStatus, V1Job, V1Pod } from "@kubernetes/client-node";
import { MAIN } from "./settings.ts";

// What a Job and its pod say of themselves, in a person's words.

/** What keeps a pod from starting. `room` and `quota` come with time; `image` and `fault` seldom mend themselves. */
export type Obstacle = { kind: "room" | "quota" | "image" | "fault" | "start"; why: string };

export type Status =
  | { is: "running" }
  /** Its warnings may say more. */
  | { is: "pending" }
  | ({ is: "blocked" } & Obstacle)
  | { is: "succeeded"; message: string }
  /** The Job counts any exit with 0 as a success, even on SIGTERM, and the pod that could tell has gone. */
  | { is: "unknown" }
  /** The cause is in the container's log. */
  | { is: "exited"; container: string; code: number }
  | { is: "failed"; error: string; permanent?: boolean };

const MOST_OF_A_MESSAGE = 4096;
const MOST_OF_ALL_MESSAGES = 3 * MOST_OF_A_MESSAGE;

/** The bytes at which the kubelet cuts a container's termination message. */
export function outputLimitOf({ spec }: V1Pod): number {
  const containers = (spec?.containers.length ?? 1) + (spec?.initContainers?.length ?? 0);
  return Math.min(MOST_OF_A_MESSAGE, Math.floor(MOST_OF_ALL_MESSAGES / containers));
}

export const mainOf = (pod: V1Pod): V1ContainerStatus | undefined =>
  pod.status?.containerStatuses?.find(({ name }) => name === MAIN);

export const hasEnded = (pod: V1Pod): boolean => ["Succeeded", "Failed"].includes(pod.status?.phase ?? "");

const failed = (error: string, permanent?: boolean): Status => ({ is: "failed", error, permanent });

/** From why a Job has no pod, or why its pod's containers are not made. */
export function obstacleIn(warning: string | undefined, hasPod: boolean): Obstacle {
  const said = warning?.replace(
    /^(\(combined from similar events\): )?(Error creating: |Kubernetes refused: )/,
    "",
  );
  const quota = /exceeded quota: (.*)/s.exec(said ?? "")?.[1];
  if (quota) return { kind: "quota", why: `The namespace is over its quota: ${quota}` };
  if (!said) return { kind: "start", why: hasPod ? "The pod has not started" : "The Job has no pod" };
  return hasPod
    ? { kind: "start", why: `The pod has not started: ${said}` }
    : { kind: "fault", why: `The pod cannot be created: ${said.replace(/^pods "\S+" is forbidden: /, "")}` };
}

/** A container that tidies up on SIGTERM may exit with 0, but it has not done its work. */
function interruptionOf(pod: V1Pod): string | undefined {
  const { deletionTimestamp, deletionGracePeriodSeconds = 0 } = pod.metadata ?? {};
  const { reason, message, conditions } = pod.status ?? {};
  const disruption = conditions?.find(({ type, status }) => type === "DisruptionTarget" && status === "True");
  const finishedAt = mainOf(pod)?.state?.terminated?.finishedAt;
  const deletedAt = deletionTimestamp && Number(deletionTimestamp) - deletionGracePeriodSeconds * 1000;
  const toldAt = disruption?.lastTransitionTime ?? deletedAt;
  if (finishedAt && toldAt && Number(finishedAt) < Number(toldAt)) return undefined;
  if (reason === "Evicted") return `The pod was evicted: ${message?.trim()}`;
  if (disruption && (deletedAt || hasEnded(pod)))
    return `The pod was evicted: ${disruption.message ?? disruption.reason}`;
  return deletedAt ? "The pod was deleted before it finished" : undefined;
}

function containerFailure(pod: V1Pod, { name, state }: V1ContainerStatus): Status | undefined {
  const { exitCode, reason, message } = state?.terminated ?? {};
  if (exitCode === undefined) return undefined;
  const what = name === MAIN ? "The container" : `The init container ${name}`;
  if (reason === "OOMKilled") {
    const all = [...pod.spec!.containers, ...(pod.spec!.initContainers ?? [])];
    const limit = all.find((container) => container.name === name)?.resources?.limits?.memory;
    return failed(
      limit
        ? `${what} ran out of memory at its limit of ${limit}. Raise resources.limits.memory`
        : `${what} ran out of memory on its node. Set resources.requests.memory to what it needs`,
    );
  }
  if (reason === "StartError" || reason === "ContainerCannotRun")
    return failed(`${what} could not start: ${message}`);
  if (reason === "ContainerStatusUnknown") return failed(`${what} was lost by its node: ${message}`);
  return exitCode === 0 ? undefined : { is: "exited", container: name, code: exitCode };
}

function waitingStatus({ image, state }: V1ContainerStatus): Status | undefined {
  const { reason = "", message = reason } = state?.waiting ?? {};
  const why = `The image ${image} cannot be pulled: ${message}`;
  if (reason === "InvalidImageName") return failed(why, true);
  if (/Image|Registry|Signature/.test(reason)) return { is: "blocked", kind: "image", why };
  if (/Error$|BackOff$/.test(reason))
    return { is: "blocked", kind: "fault", why: `The container cannot be created: ${message}` };
  return undefined;
}

function podStatus(pod: V1Pod): Status {
  const interruption = interruptionOf(pod);
  if (interruption) return failed(interruption);
  const { initContainerStatuses = [], conditions, reason, message } = pod.status ?? {};
  // An init container that is restarted is a sidecar, whose end is not the task's.
  const isStep = ({ name }: V1ContainerStatus): boolean =>
    !pod.spec?.initContainers?.find((container) => container.name === name)?.restartPolicy;
  const main = mainOf(pod);
  const steps = [...initContainerStatuses.filter(isStep), ...(main ? [main] : [])];
  const failure = steps.map((container) => containerFailure(pod, container)).find(Boolean);
  if (failure) return failure;
  if (main?.state?.terminated) return { is: "succeeded", message: main.state.terminated.message ?? "" };
  if (hasEnded(pod)) return failed(`The pod failed: ${message ?? reason ?? "its node gave no reason"}`);
  if (steps.some(({ state }) => state?.running)) return { is: "running" };
  const unplaced = conditions?.find(({ type, status }) => type === "PodScheduled" && status === "False");
  if (unplaced) {
    const why = `The pod is unschedulable: ${unplaced.message?.replace(/ (no new claims|preemption:).*/s, "")}`;
    return { is: "blocked", kind: "room", why };
  }
  return [...initContainerStatuses, ...steps].map(waitingStatus).find(Boolean) ?? { is: "pending" };
}

/** The Job must have been read before the pod, or a pod that has just come and gone would be missed. */
export function statusOf(job: V1Job | undefined, pod: V1Pod | undefined): Status {
  const condition = (...types: string[]): { reason?: string } | undefined =>
    job?.status?.conditions?.find(({ type, status }) => types.includes(type) && status === "True");
  const failure = condition("Failed", "FailureTarget");
  if (failure?.reason === "DeadlineExceeded")
    return failed(`The Job ran past its activeDeadlineSeconds of ${job?.spec?.activeDeadlineSeconds}`);
  if (pod) return podStatus(pod);
  if (condition("Complete", "SuccessCriteriaMet")) return { is: "unknown" };
  if (failure?.reason === "PodFailurePolicy")
    return failed(
      "The pod was evicted, as when its node is drained or lost, or a more urgent pod needs the room",
    );
  if (failure) return failed("The pod failed or was stopped, and was deleted before its cause could be read");
  if (!job || job.metadata?.deletionTimestamp)
    return failed("The Job was deleted before its result could be read");
  return { is: "pending" };
}
