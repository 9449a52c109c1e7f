import { MINUTE } from "../model/clock.ts";
import type { Sql } from "../platform/storage/database.ts";
import { expectedBefore } from "./ingest/data-report.ts";

export const MARKET_STATES = ["onboarding", "active", "paused", "retired"] as const;
type MarketState = (typeof MARKET_STATES)[number];

export interface MarketOverview {
  key: string;
  name: string;
  operator: string;
  timezone: string;
  state: MarketState;
  syncedAt: Date | null;
  /** The end of the newest hour whose trips are stored. */
  dataUntil: Date | null;
  /** Active, yet several syncs in a row have not succeeded. */
  behind: boolean;
  gapHours: number;
}

const BEHIND_AFTER = 20 * MINUTE;

/** All markets, or those with the given keys. Those that need a look come first. */
export function loadOverviews(sql: Sql, now: Date, keys?: string[]): Promise<MarketOverview[]> {
  return sql.search<MarketOverview>(
    `select *, state = 'active' and coalesce(synced_at < $2, true) as behind from (
       select m.key, m.name, m.operator, m.timezone, m.synced_at,
         case when p.key is null or m.unfinished then 'onboarding' when p.retired_at is not null then 'retired'
           when m.key in (select target from pauses where set = 'market' and starts_at <= $1 and coalesce(ends_at > $1, true))
           then 'paused' else 'active' end as state,
         (select hour + interval '1 hour' from mds_hours where market_id = m.id and kind = 'trips' and state = 'complete'
          order by hour desc limit 1) as data_until,
         (select count(distinct hour) from mds_hours where market_id = m.id and state = 'gap' and hour <= $3) as gap_hours
       from markets m left join partitions p on p.set = 'market' and p.key = m.key
       where $4::text[] is null or m.key = any($4)
     ) as market
     order by behind desc, array_position(array['onboarding', 'paused', 'active', 'retired'], state), operator, name`,
    [now, new Date(now.getTime() - BEHIND_AFTER), expectedBefore(now), keys],
  );
}
