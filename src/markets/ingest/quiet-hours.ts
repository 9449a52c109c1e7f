import type { Sql } from "../../platform/storage/database.ts";
import type { Market } from "../market.ts";

/**
 * MDS answers 404 for an hour without service, and so does a feed that has lost the hour. What tells a closure is that it
 * comes back: the same local hour, a day or a week away, lies in a short stretch of 404s with service on both sides.
 * These hours keep their retries, in case the feed has them after all.
 */
export async function markClosures(sql: Sql, { id, timezone }: Market): Promise<void> {
  await sql.query(
    `with gaps as (
       select kind, hour from mds_hours where market_id = $1 and state = 'gap' and gap = 'not_found'
     ), twins as (
       select gaps.*, longest, (hour at time zone $2 + days * interval '1 day') at time zone $2 as twin
       from gaps, (values (-1, 20), (1, 20), (-7, 72), (7, 72)) as period (days, longest)
     ), closed as (
       select kind, hour from twins
       where exists (select from mds_hours h where (h.market_id, h.hour, h.kind) = ($1, twin, twins.kind) and h.gap = 'not_found')
         and (select min(h.hour) filter (where h.hour > twin) - max(h.hour) filter (where h.hour < twin)
              from mds_hours h
              where h.market_id = $1 and h.kind = twins.kind and h.state = 'complete'
                and h.hour between twin - longest * interval '1 hour' and twin + longest * interval '1 hour'
             ) <= (longest + 1) * interval '1 hour'
     )
     update mds_hours set state = 'no_service' where market_id = $1 and (kind, hour) in (select * from closed)`,
    [id, timezone],
  );
}
