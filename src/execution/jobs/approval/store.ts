import { approvalMessage } from "../../../../blocks/approvals/approval.ts";
import { loadRuns } from "../../../scheduler/tables/runs/load.ts";
import type { Approval } from "../../../model/approval.ts";
import { enqueue } from "../../../platform/outbox/enqueue.ts";
import type { Services } from "../../../services.ts";
import type { Sql, Transaction } from "../../../platform/storage/database.ts";

type Ending = Pick<Approval, "state"> & Partial<Pick<Approval, "decidedBy" | "why">>;

const MOST_LISTED = 200;

export function approvalWakeKey(key: string): string {
  return `approval:${key}`;
}

export async function loadApproval(sql: Sql, key: string): Promise<Approval | undefined> {
  return (await sql.query<Approval>("select * from approvals where key = $1", [key]))[0];
}

/** Those whose task still waits, soonest to expire first. */
export function openApprovals(sql: Sql, runId?: number): Promise<Approval[]> {
  return sql.search<Approval>(
    `select approvals.* from approvals join tasks on tasks.run_id = approvals.run_id and tasks.name = approvals.task
     where approvals.state = 'open' and tasks.state = 'running' and tasks.stop is null
       and ($1::bigint is null or approvals.run_id = $1)
     order by expires_at limit ${MOST_LISTED}`,
    [runId],
  );
}

async function post(services: Services, tx: Transaction, approval: Approval): Promise<void> {
  const [run] = await loadRuns(tx, [approval.runId]);
  const message = approvalMessage(approval, run!);
  const fallbackTo = services.project.settings.channels.alerts;
  await enqueue(
    services,
    tx,
    approval.recipients.map((to) => ({
      key: `${approvalWakeKey(approval.key)}:${to}`,
      to,
      fallbackTo,
      message,
      priority: "normal",
      mode: approval.state === "open" ? "once" : "edit",
    })),
  );
}

/** Stores the question and its message together, once for each key. */
export function openApproval(
  services: Services,
  asked: Pick<Approval, "key" | "runId" | "task" | "message" | "approvers" | "recipients" | "expiresAt">,
): Promise<void> {
  return services.db.transaction(async (tx) => {
    const [opened] = await tx.query<Approval>(
      `insert into approvals (key, run_id, task, message, approvers, recipients, expires_at)
       values ($1, $2, $3, $4, $5, $6, $7) on conflict do nothing returning *`,
      [asked.key, asked.runId, asked.task, asked.message, asked.approvers, asked.recipients, asked.expiresAt],
    );
    if (opened) await post(services, tx, opened);
  });
}

/** Undefined if it had ended already: the first ending stands. */
export async function closeApproval(
  services: Services,
  tx: Transaction,
  key: string,
  { state, decidedBy, why }: Ending,
): Promise<Approval | undefined> {
  const [closed] = await tx.query<Approval>(
    `update approvals set state = $2, decided_by = $3, why = $4, decided_at = $5
     where key = $1 and state = 'open' returning *`,
    [key, state, decidedBy, why, services.clock.now()],
  );
  if (closed) await post(services, tx, closed);
  return closed;
}
