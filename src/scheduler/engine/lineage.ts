import type { Run } from "../../model/run.ts";
import { FRESH } from "../../model/slot.ts";
import type { Sql } from "../../platform/storage/database.ts";
import { startFollowers } from "./ad-hoc.ts";
import type { Batch } from "./batch.ts";
import { loadParentLinks } from "./queries.ts";
import { type EdgeWithParent, reviewRun } from "../rules/dependencies.ts";
import { standingOf } from "../rules/run-state.ts";
import { wouldMix } from "./staleness.ts";

// A child is woken by the one parent that it awaits, or by one that newly blocks it. So a join of a thousand parents
// is reviewed a few times, not a thousand.
const DEPENDANTS = `
  select child.* from unnest($1::bigint[], $2::bool[]) as parent(id, bad)
  join edges on edges.parent_id = parent.id
  join runs child on child.id = edges.child_id
  where child.state = 'queued' or (child.state = 'waiting' and parent.bad) or (child.state in ('waiting', 'blocked')
    and child.awaits = edges.parent_pipeline || '/' || edges.parent_partition || '/' || edges.parent_key)
  union all
  select child.* from unnest($3::text[], $4::text[]) as parent(pipeline, partition)
  join edges on edges.parent_id is null and edges.parent_pipeline = parent.pipeline
    and edges.parent_partition = parent.partition and edges.parent_key = '${FRESH}'
  join runs child on child.id = edges.child_id
  where child.state in ('waiting', 'blocked')`;

/** Pushes the news of these runs to the runs that wait for them. */
export async function wakeDependants(batch: Batch, moved: Run[]): Promise<void> {
  const { catalog, agenda } = batch.snapshot;
  const parents = moved.filter((run) => catalog.dependantsOf(run.pipeline).length > 0);
  if (parents.length === 0) return;
  const succeeded = parents.filter((run) => run.state === "succeeded");
  const children = await batch.queryRuns(DEPENDANTS, [
    parents.map((run) => run.id),
    parents.map((run) => standingOf(run.state) === "bad"),
    succeeded.map((run) => run.pipeline),
    succeeded.map((run) => run.partition),
  ]);
  for (const child of children) agenda.reviews.add(child);
  await startFollowers(batch, succeeded);
}

// Any success will do, so a child does not stay with one whose rerun has come to nothing.
const LINK_FRESH = `
  update edges set parent_id = (
    select id from runs where pipeline = parent_pipeline and partition = parent_partition and slot >= parent_slot
      and state = 'succeeded' order by slot desc limit 1)
  where child_id = any($1) and parent_key = '${FRESH}' and (parent_id is null
    or (select state in ('failed', 'cancelled', 'skipped') from runs where id = parent_id))`;

// A pipeline that depends on its own past looks past skipped runs.
const LINK_OWN_PAST = `
  update edges set parent_id = coalesce((
    select id from runs where pipeline = meant.pipeline and partition = meant.partition and slot < meant.slot
      and state <> 'skipped' order by slot desc limit 1), meant.id)
  from runs child, runs meant
  where edges.child_id = any($1) and child.id = edges.child_id and edges.parent_pipeline = child.pipeline
    and meant.pipeline = child.pipeline and meant.partition = edges.parent_partition
    and meant.slot_key = edges.parent_key and meant.state = 'skipped'`;

const RECORD_READS = `
  update edges set read_generation = (select generation from runs where id = parent_id and state = 'succeeded')
  where child_id = any($1) and parent_id is not null`;

/** Has unstarted runs look at their parents again. */
export async function reviewRuns(batch: Batch, runs: Run[]): Promise<void> {
  const { snapshot, tx } = batch;
  const relink = (
    text: string,
    test: (run: Run, parent: { pipeline: string; fresh?: number }) => boolean,
  ): void => {
    const ids = runs.filter((run) => snapshot.graph(run).pipeline.after.some((parent) => test(run, parent)));
    if (ids.length > 0) batch.send(tx.query(text, [ids.map((run) => run.id)]));
  };
  relink(LINK_FRESH, (_, parent) => parent.fresh !== undefined);
  relink(LINK_OWN_PAST, (run, parent) => parent.pipeline === run.pipeline);

  const links = new Map<number, EdgeWithParent[]>(runs.map((run) => [run.id, []]));
  for (const link of await loadParentLinks(tx, [...links.keys()])) links.get(link.childId)!.push(link);
  const released: number[] = [];
  for (const run of runs) {
    const parents = links.get(run.id)!;
    const mixed = parents.length > 1 && parents.some((link) => link.stale) && (await wouldMix(tx, run.id));
    if (reviewRun(snapshot, run, parents, mixed) && parents.length > 0) released.push(run.id);
  }
  for (const id of released) batch.gather(recordReads, id);
}

function recordReads(sql: Sql, ids: number[]): Promise<unknown> {
  return sql.query(RECORD_READS, [ids]);
}
