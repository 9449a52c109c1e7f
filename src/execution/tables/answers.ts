// Tables: approvals, callbacks. The answers that tasks wait for, from people and from other systems.
import type { Approval } from "../../model/task.ts";
import type { Sql } from "../../platform/storage/database.ts";

export type Question = Omit<Approval, "state" | "decidedBy" | "decidedAt" | "why">;
export type ApprovalEnd = Pick<Approval, "state"> & Partial<Pick<Approval, "decidedBy" | "why">>;

const MOST_LISTED = 200;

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

/** Gives no row if one has that key already. */
export function insertApproval(sql: Sql, asked: Question): Promise<Approval[]> {
  return sql.query(
    `insert into approvals (key, run_id, task, message, approvers, recipients, expires_at)
     values ($1, $2, $3, $4, $5, $6, $7) on conflict do nothing returning *`,
    [asked.key, asked.runId, asked.task, asked.message, asked.approvers, asked.recipients, asked.expiresAt],
  );
}

/** Gives no row if it had ended already. */
export function endApproval(sql: Sql, key: string, ending: ApprovalEnd, at: Date): Promise<Approval[]> {
  return sql.query(
    `update approvals set state = $2, decided_by = $3, why = $4, decided_at = $5
     where key = $1 and state = 'open' returning *`,
    [key, ending.state, ending.decidedBy, ending.why, at],
  );
}

export function insertCallback(sql: Sql, key: string, runId: number, task: string): Promise<unknown> {
  const text = "insert into callbacks (key, run_id, task) values ($1, $2, $3) on conflict do nothing";
  return sql.query(text, [key, runId, task]);
}

export function callbackBody(sql: Sql, key: string): Promise<{ sealedBody: string | null }[]> {
  return sql.query("select sealed_body from callbacks where key = $1", [key]);
}

/** False if no callback has that key. */
export async function saveCallbackBody(sql: Sql, key: string, sealed: string, at: Date): Promise<boolean> {
  const text = "update callbacks set sealed_body = $2, received_at = $3 where key = $1 returning key";
  return (await sql.query(text, [key, sealed, at])).length > 0;
}
