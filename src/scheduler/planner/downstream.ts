import { loadRuns } from "../engine/queries.ts";
import { Refusal } from "../../model/errors.ts";
import { LIMITS } from "../../model/limits.ts";
import type { Run } from "../../model/run.ts";
import type { Sql } from "../../platform/storage/database.ts";
import type { CascadeEdge } from "./cascade.ts";

const MOST_LINKS = 10 * LIMITS.runsInRerun;

/** Edges that were meant for skipped runs, and now point past them or at their stand-ins. */
const DIVERTED_EDGES = `runs parent
  where parent.id = any($1) and parent.state = 'skipped' and edges.parent_id <> parent.id
    and edges.parent_pipeline = parent.pipeline and edges.parent_partition = parent.partition
    and edges.parent_key = parent.slot_key`;

export function tooManyRuns(): Refusal {
  return new Refusal(
    "too_large",
    `That reaches more than ${LIMITS.runsInRerun} runs. Take a shorter range, or leave pipelines out.`,
  );
}

/** Points dependants back at skipped runs that now count after all. */
export async function restoreEdges(sql: Sql, runs: Run[]): Promise<void> {
  const ids = runs.filter((run) => run.state === "skipped").map((run) => run.id);
  if (ids.length > 0)
    await sql.search(`update edges set parent_id = parent.id from ${DIVERTED_EDGES}`, [ids]);
}

/** Every run below these whose slot has come, and the edges that lead to them. */
export async function loadDownstream(sql: Sql, runs: Run[]): Promise<{ below: Run[]; links: CascadeEdge[] }> {
  const ids = runs.filter((run) => run.id > 0).map((run) => run.id);
  const links = await sql.search<CascadeEdge>(
    `with recursive below(parent_id, child_id) as (
       (select null::bigint, unnest($1::bigint[])
        union all
        select parent.id, edges.child_id from edges, ${DIVERTED_EDGES})
       union
       select edges.parent_id, edges.child_id from below,
         lateral (select * from edges where edges.parent_id = below.child_id offset 0) edges)
     select * from below where parent_id is not null limit ${MOST_LINKS + 1}`,
    [ids],
  );
  if (links.length > MOST_LINKS) throw tooManyRuns();
  const below = await loadRuns(sql, [...new Set(links.map((link) => link.childId))]);
  return { below: below.filter((run) => run.state !== "scheduled"), links };
}
