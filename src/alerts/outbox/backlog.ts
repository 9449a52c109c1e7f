import type { Sql } from "../../platform/storage/database.ts";

export interface Backlog {
  transport: string;
  pending: number;
  oldest: Date;
  /** Why one of them last failed. */
  error: string | null;
}

/** A row for each transport that has something waiting. */
export function outboxBacklog(sql: Sql): Promise<Backlog[]> {
  return sql.query<Backlog>(
    `select transport, count(*) as pending, min(queued_at) as oldest, max(error) as error
     from outbox where due_at is not null group by transport`,
  );
}
