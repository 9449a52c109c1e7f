// All that the rest of Signalbox may use of the scheduler, besides the named queries in `tables/`.
// Each verb happens whole or not at all. How it locks, loads and writes is not the caller's concern.

// Starting it, and its duties. An `Engine` reads the catalog and the definitions, and nudges waiting tasks.
export { createEngine, type Engine, TICK } from "./engine/engine.ts";
export { sweepDuty } from "./engine/sweep.ts";
export { largeOperationDuty } from "./large/operation.ts";
export { registerProject, registeredBeside, stayPresent } from "./planner/register.ts";
export { tickDuty } from "./planner/tick.ts";
export { pruneRunDetails, shortenOldLog } from "./retention.ts";
export { type LogLine, StoredLog } from "./stored-log.ts";

export * from "./requests/answer-rename.ts";
// What people and programs ask for. The caller reads the names and checks the permission.
export * from "./requests/beats.ts";
export * from "./requests/change-run.ts";
export * from "./requests/deploy.ts";
export * from "./requests/events.ts";
export * from "./requests/holds.ts";
export * from "./requests/pause.ts";
export * from "./requests/rerun.ts";
export * from "./requests/slack-names.ts";
export * from "./requests/trigger.ts";
export type { RerunOrigin } from "./planner/apply-cascade.ts";
export { pastSlotsOf } from "./planner/past-slots.ts";
export { changesOf, pipelinesOfProject, poolsUsedByOthers } from "./planner/changes.ts";
export { editPartitions } from "./planner/partitions.ts";
export { loadBackfill } from "./planner/load-cascade.ts";

// Explaining.
export { databaseProblem, readyWork } from "./explain/health.ts";
export { threatenedBy } from "./explain/pause-threats.ts";
export type { Reason } from "./explain/reason.ts";
export { Explainer, stateText } from "./explain/runs.ts";

// A worker's claim and report.
export type { Claim, ClaimOutcome, LocalWorker } from "./engine/claims.ts";
export { Lease, type TaskWrites } from "./lease.ts";
export type { TurnResult } from "./rules/attempts.ts";
export { outwaitOlderProcesses } from "./older-processes.ts";
