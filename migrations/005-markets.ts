import type { Knex } from "knex";

export async function up(db: Knex): Promise<void> {
  await db.raw(`
    create table markets (
      id integer generated always as identity primary key,
      key text not null unique,
      name text not null,
      operator text not null,
      operator_key text not null,
      timezone text not null,
      mds_url text not null,
      dialects jsonb not null,
      warehouses jsonb not null,
      deployment_spots jsonb not null,
      shifts jsonb not null,
      vans integer,
      van_capacity integer,
      -- Values of the parameters that a project added to the onboarding.
      extras jsonb not null,
      history_from timestamptz not null,
      -- Every hour from history_from up to here has been asked for at least once.
      read_until timestamptz not null,
      synced_at timestamptz,
      created_at timestamptz not null
    );
    create index markets_by_operator on markets (operator_key);

    create table boundaries (
      market_id integer primary key references markets,
      source text not null check (source in ('derived', 'uploaded')),
      geometry json not null,
      area_km2 double precision not null,
      parts integer not null,
      coverage double precision,
      -- A thinned sample of the trip ends, for the picture.
      dots json not null,
      updated_at timestamptz not null
    );

    -- What came of asking a feed for one hour. These rows are the ingest's checkpoint.
    create table mds_hours (
      market_id integer not null,
      hour timestamptz not null,
      kind text not null check (kind in ('trips', 'events')),
      state text not null check (state in ('complete', 'open', 'gap', 'no_service')),
      gap text,
      gap_detail text,
      tries integer not null,
      digest text,
      -- Rows this hour's reads added, less those they withdrew: the sum is the market's exact count.
      added integer not null,
      rejected integer not null,
      deviations jsonb not null,
      examples jsonb not null,
      -- Late data changed the hour, and its consumers have not been marked stale yet.
      changed boolean not null,
      read_at timestamptz not null,
      next_read_at timestamptz,
      primary key (market_id, hour, kind)
    );
    create index mds_hours_due on mds_hours (market_id) where next_read_at is not null;
    create index mds_hours_changed on mds_hours (market_id) where changed;
    create index mds_hours_gaps on mds_hours (market_id, hour) where state = 'gap';

    -- These two have no foreign key: the check would cost a lookup for every record.
    create table mds_trips (
      market_id integer not null,
      key uuid not null,
      hour timestamptz not null,
      at timestamptz not null,
      provider_id text,
      device_id text,
      vehicle_type text,
      trip_id text not null,
      trip_type text,
      started_at timestamptz,
      start_lat double precision,
      start_lng double precision,
      end_lat double precision,
      end_lng double precision,
      duration_seconds integer,
      distance_metres integer,
      primary key (market_id, key)
    );
    create index mds_trips_by_hour on mds_trips (market_id, hour);

    create table mds_events (
      market_id integer not null,
      key uuid not null,
      hour timestamptz not null,
      at timestamptz not null,
      provider_id text,
      device_id text,
      vehicle_type text,
      state text,
      causes text[] not null,
      lat double precision,
      lng double precision,
      battery_percent integer,
      trip_id text,
      primary key (market_id, key)
    );
    create index mds_events_by_hour on mds_events (market_id, hour);

    -- One row an operator: its requests across all machines. Times are epoch seconds on the database's clock.
    -- Unlogged, since it is written twice a request and holds nothing that should outlive a crash.
    create unlogged table mds_pace (
      operator_key text primary key,
      -- Request id to the end of its lease.
      in_flight jsonb not null default '{}',
      -- When each recently finished request stops counting against the rate.
      cooling double precision[] not null default '{}',
      strain double precision not null default 0,
      paused_until double precision not null default 0,
      -- The machine that has waited longest, so that a busy one cannot keep every place to itself.
      next_turn text,
      next_turn_until double precision not null default 0
    );

    -- Onboarding runs that have stored their credentials. A rerun must not put them back over rotated ones.
    create table mds_credential_runs (run_id bigint primary key);

    -- A checked batch of cities between its preview and its start. Its runs have its id as their group.
    create table market_batches (
      id text primary key,
      cities jsonb not null,
      created_at timestamptz not null
    );

    create view market_trips as
      select m.key as market, t.hour, t.trip_id, t.provider_id, t.device_id, t.vehicle_type, t.trip_type, t.started_at,
        t.at as ended_at, t.start_lat, t.start_lng, t.end_lat, t.end_lng, t.duration_seconds, t.distance_metres
      from mds_trips t join markets m on m.id = t.market_id;

    create view market_events as
      select m.key as market, e.hour, e.at as occurred_at, e.provider_id, e.device_id, e.vehicle_type, e.state, e.causes,
        e.causes && array['maintenance', 'maintenance_pick_up'] as is_maintenance,
        e.lat, e.lng, e.battery_percent, e.trip_id
      from mds_events e join markets m on m.id = e.market_id;

    create view market_boundaries as
      select m.key as market, b.source, b.geometry, b.area_km2, b.parts, b.coverage, b.updated_at
      from boundaries b join markets m on m.id = b.market_id;

    create view market_hours as
      select m.key as market, h.hour, h.kind, h.state, h.gap, h.gap_detail, h.rejected, h.deviations,
        h.examples as rejected_examples, h.read_at, h.next_read_at
      from mds_hours h join markets m on m.id = h.market_id;
  `);
}
