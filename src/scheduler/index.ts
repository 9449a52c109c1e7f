// All that the rest of Signalbox may use of the scheduler, besides the named queries in `tables/`.
// Each verb is one transaction. How it locks, loads and writes is not the caller's concern.

export { Engine, TICK } from "./engine/engine.ts";
export { sweepDuty } from "./engine/sweep.ts";
export type { Reason } from "./explain/reason.ts";
export { registerProject } from "./planner/register-project.ts";
export { tickDuty } from "./planner/tick.ts";
export { pruneLeftovers } from "./retention/leftovers.ts";
export { pruneRunDetails } from "./retention/run-details.ts";
export { type Claim, Lease, type TaskWrites } from "./lease.ts";
export type { TurnResult } from "./rules/attempts.ts";
