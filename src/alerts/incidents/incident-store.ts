import type { Catalog } from "../../model/catalog.ts";
import type { Incident } from "../../model/incident.ts";
import type { Run } from "../../model/run.ts";
import type { Services } from "../../services.ts";
import type { Database, Transaction } from "../../platform/storage/database.ts";

/** One transaction's work on alerts. */
export interface AlertWork {
  services: Services;
  tx: Transaction;
  catalog: Catalog;
  now: Date;
}

export const ALERTS_DUTY = "alerts";

/** Postgres overestimates a walk along edges. Left alone, it would compile it, and scan all past runs to join them. */
export function indexedTransaction<Result>(
  db: Database,
  work: (tx: Transaction) => Promise<Result>,
): Promise<Result> {
  return db.transaction(async (tx) => {
    await tx.query(`set local jit = off; set local enable_seqscan = off; set local enable_hashjoin = off;
      set local enable_mergejoin = off; set local plan_cache_mode = force_custom_plan`);
    return work(tx);
  });
}

/** For work that decides nothing about an incident, and so need not wait for its turn. */
export async function withoutAlertsLock<Result>(
  services: Services,
  work: (work: AlertWork) => Promise<Result>,
): Promise<Result> {
  const catalog = await services.engine.catalog();
  return indexedTransaction(services.db, (tx) => work({ services, tx, catalog, now: services.clock.now() }));
}

/** Replicas and clicks take turns, so that one cause is never opened twice and a click never races a recovery. */
export function withAlerts<Result>(
  services: Services,
  work: (work: AlertWork) => Promise<Result>,
): Promise<Result> {
  return withoutAlertsLock(services, async (begun) => {
    await begun.tx.query("select pg_advisory_xact_lock(hashtext('signalbox alerts'))");
    return work({ ...begun, now: services.clock.now() });
  });
}

export type Diagnosis = Pick<
  Incident,
  "kind" | "pipeline" | "task" | "error" | "attempts" | "link" | "cause"
> & {
  signature: string;
};

export async function openIncident({ tx, catalog, now }: AlertWork, found: Diagnosis): Promise<number> {
  const { kind, pipeline, task, signature, error, attempts, link, cause } = found;
  const [row] = await tx.query<{ id: number }>(
    `insert into incidents (kind, pipeline, team, task, signature, error, attempts, link, cause, opened_at, review_at)
     values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $10) returning id`,
    [
      kind,
      pipeline,
      catalog.pipelines.get(pipeline)?.team,
      task,
      signature,
      error,
      attempts,
      link,
      cause,
      now,
    ],
  );
  return row!.id;
}

/** Brings an incident up to date with what is now known, keeping a cause that a person has set. */
export async function rediagnose({ tx, now }: AlertWork, id: number, found: Diagnosis): Promise<void> {
  await tx.query(
    `update incidents set kind = $2, task = $3, signature = $4, error = $5, attempts = $6, link = $7, review_at = $9,
       cause = case when cause_set_by is null then $8 else cause end,
       acknowledged_at = case when kind = $2 then acknowledged_at end,
       acknowledged_by = case when kind = $2 then acknowledged_by end
     where id = $1`,
    [id, found.kind, found.task, found.signature, found.error, found.attempts, found.link, found.cause, now],
  );
}

export interface Member {
  incidentId: number;
  role: "cause" | "held";
  run: Pick<Run, "id" | "pipeline" | "partition" | "generation">;
}

export async function addMembers({ tx, now }: AlertWork, members: Member[]): Promise<void> {
  if (members.length === 0) return;
  const rows = members.map(({ incidentId, role, run: { id, pipeline, partition, generation } }) => {
    return { incident: incidentId, id, role, pipeline, partition, generation };
  });
  await tx.query(
    `insert into incident_runs (incident_id, run_id, role, pipeline, partition, generation, joined_at)
     select distinct on (incident, id) *, $2::timestamptz from json_to_recordset($1)
       as member (incident bigint, id bigint, role text, pipeline text, partition text, generation integer)
     order by incident, id, role
     on conflict (incident_id, run_id) do update
       set role = 'cause', generation = excluded.generation, joined_at = excluded.joined_at, redone = false
       where excluded.role = 'cause' and (incident_runs.role, incident_runs.generation) <> ('cause', excluded.generation)`,
    [JSON.stringify(rows), now],
  );
}

export async function askForReview({ tx, now }: AlertWork, incidentIds: number[]): Promise<void> {
  if (incidentIds.length > 0)
    await tx.query("update incidents set review_at = $2 where id = any ($1)", [incidentIds, now]);
}

/** For a change that may bear on any open incident, such as a mute or a new definition. */
export async function reviewOpenIncidents({ tx, now }: AlertWork): Promise<void> {
  await tx.query("update incidents set review_at = $1 where resolved_at is null", [now]);
}

/** The unstarted runs that wait, directly or not, for these. `fresh` runs also hold up whatever wants recent data. */
export function runsBelow(
  { tx }: Pick<AlertWork, "tx">,
  runIds: number[],
  fresh: Member["run"][] = [],
): Promise<Member["run"][]> {
  return tx.query(
    `with recursive below as (
       select child.id, child.pipeline, child.partition, child.generation
       from edges join runs child on child.id = child_id
       where parent_id = any ($1) and child.state in ('scheduled', 'waiting', 'blocked')
       union
       select child.id, child.pipeline, child.partition, child.generation
       from unnest($2::text[], $3::text[]) stale (pipeline, partition)
       join edges on parent_id is null and parent_key = 'fresh'
         and parent_pipeline = stale.pipeline and parent_partition = stale.partition
       join runs child on child.id = child_id and child.state in ('waiting', 'blocked')
       union
       select child.id, child.pipeline, child.partition, child.generation
       from below join edges on parent_id = below.id
       join runs child on child.id = child_id and child.state in ('scheduled', 'waiting', 'blocked')
     )
     select * from below order by id`,
    [runIds, fresh.map((run) => run.pipeline), fresh.map((run) => run.partition)],
  );
}
