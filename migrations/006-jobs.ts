import type { Knex } from "knex";

export async function up(db: Knex): Promise<void> {
  await db.raw(`
    -- When each platform's allowance of calls is next unspent, shared by all workers.
    create table platform_quotas (
      key text primary key,
      free_at timestamptz not null
    );

    -- Both of these are by the attempt's key, and go when their task is pruned.
    create table callbacks (
      key text primary key,
      run_id bigint not null,
      task text not null,
      sealed_body text,
      received_at timestamptz,
      foreign key (run_id, task) references tasks (run_id, name) on delete cascade
    );
    create index callbacks_by_task on callbacks (run_id, task);

    create table approvals (
      key text primary key,
      run_id bigint not null,
      task text not null,
      message text not null,
      approvers text[] not null,
      recipients text[] not null,
      expires_at timestamptz not null,
      state text not null default 'open' check (state in ('open', 'approved', 'rejected', 'expired', 'withdrawn')),
      decided_by text,
      decided_at timestamptz,
      why text,
      foreign key (run_id, task) references tasks (run_id, name) on delete cascade,
      constraint decision_has_a_decider check ((state in ('approved', 'rejected')) = (decided_by is not null))
    );
    create index approvals_by_task on approvals (run_id, task);
    create index approvals_open on approvals (expires_at) where state = 'open';
  `);
}
