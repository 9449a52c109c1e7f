import type { Cluster, StepSummary } from "@aws-sdk/client-emr";

export function stepIsOpen(step: StepSummary): boolean {
  return ["PENDING", "RUNNING", "CANCEL_PENDING"].includes(step.Status?.State ?? "PENDING");
}

export function stepCompleted(step: StepSummary): boolean {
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
export function emrFailure(cluster: Cluster, steps: StepSummary[]): string | undefined {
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
export function nameOf(step: StepSummary): string {
  return (step.Name ?? "").replace(/ \[[\w-]+\]$/, "");
}
