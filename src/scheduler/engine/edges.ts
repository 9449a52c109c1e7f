import type { PlannedEdge } from "../../model/slot.ts";
import type { Sql } from "../../platform/storage/database.ts";

export interface NewEdge extends PlannedEdge {
  childId: number;
  childPipeline: string;
  /** Known for an ad hoc parent, which has no slot key to be found by. */
  parentId?: number;
}

/** The run that stands for `parent`: itself, or the one that `catchup: latest` ran in its place. */
const STAND_IN = `case when parent.skip = 'replaced' then coalesce((
  select id from runs where pipeline = parent.pipeline and partition = parent.partition and slot > parent.slot
    and skip is distinct from 'replaced' order by slot limit 1), parent.id) else parent.id end`;

/** Stores edges, each pointing at its parent if that exists already. */
export function insertEdges(sql: Sql, edges: NewEdge[]): Promise<unknown> {
  return sql.query(
    `insert into edges (child_id, parent_id, parent_pipeline, parent_partition, parent_key, parent_slot, optional)
     select e."childId", coalesce(e."parentId", case when e.pipeline = e."childPipeline" then parent.id else ${STAND_IN} end),
       e.pipeline, e.partition, e.key, e.slot, e.optional
     from json_to_recordset($1) as e("childId" bigint, "childPipeline" text, "parentId" bigint, pipeline text,
       partition text, key text, slot timestamptz, optional bool)
     left join runs parent on parent.pipeline = e.pipeline and parent.partition = e.partition and parent.slot_key = e.key
     on conflict do nothing`,
    [JSON.stringify(edges)],
  );
}
