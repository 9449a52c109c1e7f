import { aboutRuns, recordAudit } from "../../scheduler/tables/audit.ts";
import { type Actor, actorKey, authorize, isListed } from "../../model/permissions.ts";
import { loadRuns } from "../../scheduler/tables/runs/load.ts";
import { approvalWakeKey, closeApproval } from "../../execution/jobs/approval.ts";
import type { Approval, Decision } from "../../model/task.ts";
import { Refusal } from "../../model/errors.ts";
import type { Run } from "../../model/run.ts";
import type { Services } from "../../services.ts";
import { loadApproval, openApprovals } from "../../execution/tables/answers.ts";

export interface PendingApproval {
  approval: Approval;
  run: Run;
}

export async function listApprovals(
  services: Services,
  actor: Actor,
  runId?: number,
): Promise<PendingApproval[]> {
  authorize(services.project.settings, actor, { kind: "read" });
  const approvals = await openApprovals(services.db, runId);
  const ids = approvals.map((approval) => approval.runId);
  const runs = await loadRuns(services.db, ids);
  return approvals.map((approval) => ({ approval, run: runs.find((run) => run.id === approval.runId)! }));
}

export async function getApproval(services: Services, actor: Actor, key: string): Promise<Approval> {
  authorize(services.project.settings, actor, { kind: "read" });
  const approval = await loadApproval(services.db, key);
  if (!approval) throw new Refusal("not_found", "This approval is no longer asked for.");
  return approval;
}

/** Being an owner or an admin is not enough: the point of an approval is that these people gave it. */
function authorizeDecision(services: Services, actor: Actor, { approvers }: Approval): void {
  if (actor.kind !== "slack") return authorize(services.project.settings, actor, { kind: "admin" });
  if (isListed(actor, approvers)) return;
  throw new Refusal("forbidden", `Only ${approvers.join(" or ")} can answer this.`);
}

/** The first answer stands. The same answer from the same person again changes nothing. */
export async function decideApproval(
  services: Services,
  actor: Actor,
  { key, decision, why }: { key: string; decision: Decision; why?: string | undefined },
): Promise<Approval> {
  const asked = await getApproval(services, actor, key);
  authorizeDecision(services, actor, asked);
  const at = services.clock.now();
  const decidedBy = actorKey(actor);
  await services.db.transaction(async (tx) => {
    const waits = (await openApprovals(tx, asked.runId)).some((approval) => approval.key === key);
    if (!waits || at >= asked.expiresAt) {
      await closeApproval(services, tx, key, { state: waits ? "expired" : "withdrawn" });
    } else if (await closeApproval(services, tx, key, { state: decision, decidedBy, why })) {
      const runs = await loadRuns(tx, [asked.runId]);
      const action = decision === "approved" ? "approve" : "reject";
      await recordAudit(tx, [aboutRuns(runs, { at, actor, action, why }, { task: asked.task })]);
    }
  });
  await services.engine.nudge(approvalWakeKey(key));
  const answered = await getApproval(services, actor, key);
  if (answered.state === decision && answered.decidedBy === decidedBy) return answered;
  throw new Refusal(
    "conflict",
    `This has already ${answered.state === "expired" ? "" : "been "}${answered.state}.`,
  );
}
