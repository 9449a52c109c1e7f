import { SECOND } from "../model/clock.ts";
import { groupedBy } from "../model/group-by.ts";
import type { Sql } from "../platform/storage/database.ts";
import { type Cell } from "./counts.ts";

/** Times are a run's average, in milliseconds. */
export interface Slowdown {
  pipeline: string;
  took: number;
  usually: number;
  runs: number;
}

/** It takes both, or every two-second job would be news. */
const SLOWER_BY = { factor: 1.5, seconds: 60 };
const USUAL_DAYS = { most: 14, fewest: 3 };

/** Pipelines that took much longer than the median of their last days before `date`. Most time lost first. */
export async function slowdownsOf(sql: Sql, cells: Cell[], date: string): Promise<Slowdown[]> {
  const recent = [...groupedBy(cells, ({ pipeline }) => pipeline)]
    .map(([pipeline, group]) => {
      const runs = group.reduce((sum, { timed }) => sum + timed, 0);
      return { pipeline, runs, took: group.reduce((sum, { seconds }) => sum + seconds, 0) / runs };
    })
    .filter(({ took }) => took > SLOWER_BY.seconds);
  const slower = await sql.query<Slowdown>(
    `select pipeline, took, usually, runs
     from json_to_recordset($1) as recent (pipeline text, runs integer, took double precision), lateral (
       select percentile_cont(0.5) within group (order by average) as usually, count(*) as days from (
         select seconds / timed as average from day_tallies
         where pipeline = recent.pipeline and date < $2 and timed > 0 order by date desc limit ${USUAL_DAYS.most}
       ) earlier
     ) usual
     where days >= ${USUAL_DAYS.fewest} and took >= usually * ${SLOWER_BY.factor} and took >= usually + ${SLOWER_BY.seconds}
     order by took - usually desc, pipeline`,
    [JSON.stringify(recent), date],
  );
  return slower.map((row) => ({ ...row, took: row.took * SECOND, usually: row.usually * SECOND }));
}
