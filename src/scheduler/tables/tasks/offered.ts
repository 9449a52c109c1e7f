// Tables: tasks.
import type { Sql } from "../../../platform/storage/database.ts";

/** The queues with tasks on offer. `busy` if a worker holds a live lease on one of the queue's tasks. */
export function queuesWithOffers(
  sql: Sql,
): Promise<{ queue: string; count: number; oldest: Date; busy: boolean }[]> {
  return sql.query(
    `select queue, count(*), min(offered_at) as oldest,
       queue in (select queue from tasks where worker is not null and lease_until > now()) as busy
     from tasks where offered_at is not null group by queue order by queue`,
  );
}

/** Each kind of task that the queue has on offer. */
export function offeredKinds(
  sql: Sql,
  queue: string,
): Promise<{ pipeline: string; partition: string; name: string; count: number }[]> {
  return sql.search(
    `select pipeline, partition, name, count(*) from tasks join runs on runs.id = run_id
     where queue = $1 and offered_at is not null group by pipeline, partition, name`,
    [queue],
  );
}
