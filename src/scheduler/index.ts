// All that the rest of Signalbox may use of the scheduler, besides the named queries in `tables/`.
// Each verb is one transaction. How it locks, loads and writes is not the caller's concern.

export { Engine, TICK } from "./engine/engine.ts";
export { sweepDuty } from "./engine/sweep.ts";
export type { Reason } from "./explain/reason.ts";
export { registerProject } from "./planner/register.ts";
export { tickDuty } from "./planner/tick.ts";
export { pruneLeftovers } from "./retention/leftovers.ts";
export { pruneRunDetails } from "./retention/run-details.ts";
export { type Claim, Lease, type TaskWrites } from "./lease.ts";
export type { TurnResult } from "./rules/attempts.ts";
export { threatenedBy } from "./explain/pause-threats.ts";
export { Explainer, stateText } from "./explain/runs.ts";
export type { RerunOrigin } from "./planner/apply-cascade.ts";
export { loadBackfill } from "./planner/load-cascade.ts";
export { cancelFollowedRuns, cancelRun, markRun } from "./requests/change-run.ts";
export type { Cancelled, MarkRequest, Requester, RunRequest } from "./requests/change-run.ts";
export { type EventRequest, type EventResult, receiveEvent } from "./requests/events.ts";
export { editPartitions } from "./requests/partitions.ts";
export { liftPauses, type PauseRequest, type ResumeResult, startPause } from "./requests/pause.ts";
export { PreviewChanged, rerunKind, runCascade } from "./requests/rerun.ts";
export type { CascadeRequest, RerunResult } from "./requests/rerun.ts";
export { triggerRun, triggerRuns } from "./requests/trigger.ts";
export type { ResolveTrigger, TriggerRequest, TriggerResult } from "./requests/trigger.ts";
