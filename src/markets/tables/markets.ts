import { DAY, later, MINUTE } from "../../model/clock.ts";
import type { Sql } from "../../platform/storage/database.ts";
import { type Boundary, placeOf } from "../boundary/measure.ts";
import { type BatchCity, ONBOARD_CITY } from "../city-request.ts";
import { expectedBefore } from "../ingest/data-report.ts";
import type { Market, MarketOverview } from "../market.ts";

// Tables: markets, boundaries, market_onboardings, mds_credential_runs, market_batches.

export async function loadMarket(sql: Sql, key: string): Promise<Market | undefined> {
  return (await sql.query<Market>("select * from markets where key = $1", [key]))[0];
}

/** Other changes to the market wait until the transaction ends. */
export async function lockMarket(tx: Sql, key: string): Promise<Market | undefined> {
  return (await tx.query<Market>("select * from markets where key = $1 for update", [key]))[0];
}

export type MarketToSave = Omit<Market, "id" | "readUntil" | "syncedAt" | "unfinished" | "historyReplaced">;

/** Creates or updates. History only ever grows backwards, and a longer one is read from its new start. */
export async function saveMarket(sql: Sql, market: MarketToSave): Promise<Market> {
  const { key, name, operator, operatorKey, timezone, mdsUrl, vans, vanCapacity, historyFrom, createdAt } =
    market;
  const json = [market.dialects, market.warehouses, market.deploymentSpots, market.shifts, market.extras];
  const [saved] = await sql.query<Market>(
    `insert into markets as m (key, name, operator, operator_key, timezone, mds_url, vans, van_capacity, history_from,
       read_until, created_at, dialects, warehouses, deployment_spots, shifts, extras)
     values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $9, $10, $11, $12, $13, $14, $15)
     on conflict (key) do update set name = $2, timezone = $5, mds_url = $6, vans = $7, van_capacity = $8,
       history_from = least(m.history_from, $9), read_until = case when $9 < m.history_from then $9 else m.read_until end,
       dialects = $11, warehouses = $12, deployment_spots = $13, shifts = $14, extras = $15
     returning *`,
    [
      key,
      name,
      operator,
      operatorKey,
      timezone,
      mdsUrl,
      vans,
      vanCapacity,
      historyFrom,
      createdAt,
      ...json.map((value) => JSON.stringify(value)),
    ],
  );
  return saved!;
}

export function marketNames(sql: Sql): Promise<Pick<Market, "key" | "name" | "operator" | "mdsUrl">[]> {
  return sql.query("select key, name, operator, mds_url from markets order by key");
}

export function unretiredMarketsOf(sql: Sql, operatorKey: string): Promise<Market[]> {
  return sql.query(
    `select m.* from markets m left join partitions p on p.set = 'market' and p.key = m.key
     where m.operator_key = $1 and p.retired_at is null order by m.synced_at desc nulls last`,
    [operatorKey],
  );
}

export interface KnownOperator {
  key: string;
  name: string;
  /** Newest first. */
  cities: Pick<Market, "key" | "name" | "mdsUrl" | "timezone">[];
}

export function knownOperators(sql: Sql): Promise<KnownOperator[]> {
  return sql.query(`select operator_key as key, (array_agg(operator order by id))[1] as name,
       json_agg(json_build_object('key', key, 'name', name, 'mdsUrl', mds_url, 'timezone', timezone) order by id desc) as cities
     from markets group by operator_key order by operator_key`);
}

const BEHIND_AFTER = 20 * MINUTE;

/** All markets, or those with the given keys. Those that need a look come first. */
export function loadOverviews(sql: Sql, now: Date, keys?: string[]): Promise<MarketOverview[]> {
  return sql.search<MarketOverview>(
    `select key, name, operator, timezone, synced_at, state, data_until, gap_hours,
       state = 'active' or state = 'onboarding' and syncs_early and not paused as syncing,
       paused and state <> 'retired' as paused,
       state = 'active' and coalesce(synced_at < $2, true) as behind
     from (
       select m.key, m.name, m.operator, m.timezone, m.synced_at,
         coalesce(p.only_for <> '{}' and p.retired_at is null, false) as syncs_early, paused,
         case when p.key is null or m.unfinished then 'onboarding' when p.retired_at is not null then 'retired'
           when paused then 'paused' else 'active' end as state,
         (select hour + interval '1 hour' from mds_hours where market_id = m.id and kind = 'trips' and state = 'complete'
          order by hour desc limit 1) as data_until,
         (select count(distinct hour) from mds_hours where market_id = m.id and state = 'gap' and hour <= $3) as gap_hours
       from markets m left join partitions p on p.set = 'market' and p.key = m.key,
         lateral (select m.key in (select target from pauses
           where set = 'market' and starts_at <= $1 and coalesce(ends_at > $1, true)) as paused) as pause
       where $4::text[] is null or m.key = any($4)
     ) as market
     order by behind desc, array_position(array['onboarding', 'paused', 'active', 'retired'], state), operator, name`,
    [now, new Date(now.getTime() - BEHIND_AFTER), expectedBefore(now), keys],
  );
}

/** How many of these markets sync while their first history loads. */
export async function countSyncingEarly(sql: Sql, keys: string[]): Promise<number> {
  const [row] = await sql.query<{ count: number }>(
    `select count(*) from markets join partitions using (key)
     where set = 'market' and key = any($1) and only_for <> '{}' and retired_at is null`,
    [keys],
  );
  return row!.count;
}

/** Those of these markets that hold records whose positions could not be checked. */
export async function marketsUnchecked(sql: Sql, keys: string[]): Promise<string[]> {
  const markets = await sql.query<{ name: string }>(
    `select name from markets where key = any($1)
       and exists (select from mds_hours where market_id = markets.id and deviations ? 'unchecked_coordinates')
     order by name`,
    [keys],
  );
  return markets.map(({ name }) => name);
}

export async function setUnfinished(sql: Sql, key: string, unfinished: boolean): Promise<void> {
  await sql.query("update markets set unfinished = $2 where key = $1", [key, unfinished]);
}

export async function setDialects(sql: Sql, { id, dialects }: Market): Promise<void> {
  await sql.query("update markets set dialects = $2 where id = $1", [id, JSON.stringify(dialects)]);
}

export async function noteIngested(sql: Sql, { id }: Market, until: Date, now: Date): Promise<void> {
  await sql.query("update markets set read_until = greatest(read_until, $2), synced_at = $3 where id = $1", [
    id,
    until,
    now,
  ]);
}

/** `read_until` stays if an onboarding has moved it back meanwhile, to read a longer history. */
export async function noteSynced(sql: Sql, { id, readUntil }: Market, until: Date, now: Date): Promise<void> {
  await sql.query(
    "update markets set read_until = case when read_until = $2 then $3 else read_until end, synced_at = $4 where id = $1",
    [id, readUntil, until, now],
  );
}

export async function clearHistoryReplaced(sql: Sql, { id }: Market): Promise<void> {
  await sql.query("update markets set history_replaced = false where id = $1", [id]);
}

export async function deleteMarketRow(sql: Sql, key: string): Promise<void> {
  await sql.query("delete from markets where key = $1", [key]);
}

/**
 * Empties a market's history by giving it a new id, so that a sync still reading the old feed cannot add to it.
 * An uploaded boundary is someone's own work, and stays. Call `dropOrphanedRecords` after the commit.
 */
export async function forgetHistory(sql: Sql, { id }: Market): Promise<void> {
  await sql.query("delete from boundaries where market_id = $1 and source = 'derived'", [id]);
  await sql.query(
    "update markets set id = default, read_until = history_from, history_replaced = not unfinished where id = $1",
    [id],
  );
}

/** An onboarding changes its market once, and never after a later onboarding, a retirement or a deletion. */
export async function isSettled(sql: Sql, key: string, runId: number): Promise<boolean> {
  const rows = await sql.query("select from market_onboardings where key = $1 and settled_run_id >= $2", [
    key,
    runId,
  ]);
  return rows.length > 0;
}

/** Up to that run, or else every onboarding so far. */
export async function settleOnboardings(sql: Sql, key: string, runId?: number): Promise<void> {
  await sql.query(
    `insert into market_onboardings as o values ($1, coalesce($2, (select max(id) from runs where pipeline = $3), 0))
     on conflict (key) do update set settled_run_id = greatest(o.settled_run_id, excluded.settled_run_id)`,
    [key, runId, ONBOARD_CITY],
  );
}

/** A run stores the credentials that it was given once, so that its rerun cannot undo a later change. */
export async function hasStoredCredentials(sql: Sql, runId: number): Promise<boolean> {
  return (await sql.query("select from mds_credential_runs where run_id = $1", [runId])).length > 0;
}

export async function noteStoredCredentials(sql: Sql, runId: number): Promise<void> {
  await sql.query("insert into mds_credential_runs values ($1) on conflict do nothing", [runId]);
}

/** Keeps a checked CSV for a day, and forgets older ones. */
export async function saveCities(sql: Sql, id: string, cities: BatchCity[], now: Date): Promise<void> {
  await sql.query("delete from market_batches where created_at < $1", [later(now, -DAY)]);
  await sql.query("insert into market_batches (id, cities, created_at) values ($1, $2, $3)", [
    id,
    JSON.stringify(cities),
    now,
  ]);
}

export function savedCities(sql: Sql, id: string): Promise<{ cities: BatchCity[] }[]> {
  return sql.query("select cities from market_batches where id = $1", [id]);
}

/** Of the markets that have a sync. One that was never synced counts from when it was added. */
export function lastSyncs(sql: Sql): Promise<{ market: string; since: Date }[]> {
  return sql.query(
    `select key as market, coalesce(synced_at, partitions.created_at) as since
     from markets join partitions using (key) 
     where set = 'market' and retired_at is null and only_for is distinct from '{}'`,
  );
}

/** Points markets, and their credentials, from one origin at another: the sample operator's port can change. */
export function moveMarkets(db: Sql, from: string, to: string): Promise<unknown> {
  return db.query(
    `with moved as (update markets set mds_url = replace(mds_url, $1, $2) where starts_with(mds_url, $1 || '/'))
     update secrets set name = replace(name, $1, $2)
     where name like 'mds:%:' || $1 and replace(name, $1, $2) not in (select name from secrets)`,
    [from, to],
  );
}

/**
 * Unless a person asked for it, it replaces no uploaded boundary, and a provisional one replaces no final one.
 * That is decided here, since someone may upload one while this one is being derived. False if it was not stored.
 */
export async function saveBoundary(
  sql: Sql,
  marketId: number,
  boundary: Boundary,
  { byPerson }: { byPerson: boolean },
): Promise<boolean> {
  const { source, geometry, dots, parts, updatedAt } = boundary;
  const saved = await sql.query(
    `insert into boundaries as b (market_id, source, geometry, area_km2, parts, coverage, dots, updated_at, provisional)
     values ($1, $2, $3, $4, $5, $6, $7, $8, $9)
     on conflict (market_id) do update set source = $2, geometry = $3, area_km2 = $4, parts = $5, coverage = $6,
       dots = $7, updated_at = $8, provisional = $9
     where $10 or b.source = 'derived' and (b.provisional or not $9)
     returning 1`,
    [
      marketId,
      source,
      JSON.stringify(geometry),
      boundary.areaKm2,
      parts,
      boundary.coverage,
      JSON.stringify(dots),
      updatedAt,
      boundary.provisional,
      byPerson,
    ],
  );
  return saved.length > 0;
}

export async function deleteProvisionalBoundary(sql: Sql, marketId: number): Promise<void> {
  await sql.query("delete from boundaries where market_id = $1 and provisional", [marketId]);
}

/** Undefined if it has none. */
export async function isBoundaryProvisional(sql: Sql, marketId: number): Promise<boolean | undefined> {
  const [boundary] = await sql.query<Pick<Boundary, "provisional">>(
    "select provisional from boundaries where market_id = $1",
    [marketId],
  );
  return boundary?.provisional;
}

export async function loadBoundary(sql: Sql, marketId: number): Promise<Boundary | undefined> {
  const [boundary] = await sql.query<Omit<Boundary, "place">>(
    "select source, geometry, area_km2, parts, coverage, dots, updated_at, provisional from boundaries where market_id = $1",
    [marketId],
  );
  return boundary && { ...boundary, place: placeOf(boundary.geometry) };
}
