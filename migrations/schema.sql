-- Generated from the migrations by `npm run schema`. Do not edit.

CREATE SCHEMA reporting;

CREATE TABLE public.api_tokens (
    name text NOT NULL,
    hash text NOT NULL,
    scopes text[] NOT NULL,
    created_by text NOT NULL,
    created_at timestamp with time zone NOT NULL,
    expires_at timestamp with time zone,
    used_at timestamp with time zone,
    revoked_at timestamp with time zone,
    project text
);

CREATE TABLE public.approvals (
    key text NOT NULL,
    run_id bigint NOT NULL,
    task text NOT NULL,
    message text NOT NULL,
    approvers text[] NOT NULL,
    recipients text[] NOT NULL,
    expires_at timestamp with time zone NOT NULL,
    state text DEFAULT 'open'::text NOT NULL,
    decided_by text,
    decided_at timestamp with time zone,
    why text,
    CONSTRAINT approvals_state_check CHECK ((state = ANY (ARRAY['open'::text, 'approved'::text, 'rejected'::text, 'expired'::text, 'withdrawn'::text]))),
    CONSTRAINT decision_has_a_decider CHECK (((state = ANY (ARRAY['approved'::text, 'rejected'::text])) = (decided_by IS NOT NULL)))
);

CREATE TABLE public.audit (
    id bigint NOT NULL,
    at timestamp with time zone NOT NULL,
    actor text NOT NULL,
    action text NOT NULL,
    subject text NOT NULL,
    run_id bigint,
    why text,
    detail jsonb NOT NULL
);

ALTER TABLE public.audit ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.audit_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE public.beats (
    id bigint NOT NULL,
    run_id bigint NOT NULL,
    generation integer NOT NULL,
    pipeline text NOT NULL,
    partition text NOT NULL,
    execution text,
    status text NOT NULL,
    exit_code integer,
    log text NOT NULL,
    received_at timestamp with time zone NOT NULL,
    CONSTRAINT beats_status CHECK ((status = ANY (ARRAY['started'::text, 'succeeded'::text, 'failed'::text])))
);

ALTER TABLE public.beats ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.beats_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE public.boundaries (
    market_id integer NOT NULL,
    source text NOT NULL,
    geometry json NOT NULL,
    area_km2 double precision NOT NULL,
    parts integer NOT NULL,
    coverage double precision,
    dots json NOT NULL,
    updated_at timestamp with time zone NOT NULL,
    provisional boolean DEFAULT false NOT NULL,
    CONSTRAINT boundaries_source_check CHECK ((source = ANY (ARRAY['derived'::text, 'uploaded'::text])))
);

CREATE TABLE public.callbacks (
    key text NOT NULL,
    run_id bigint NOT NULL,
    task text NOT NULL,
    sealed_body text,
    received_at timestamp with time zone
);

CREATE TABLE public.catalog (
    only_row boolean DEFAULT true NOT NULL,
    installation text DEFAULT "left"(md5((random())::text), 8) NOT NULL,
    current_revision bigint DEFAULT 0 NOT NULL,
    pools jsonb DEFAULT '{}'::jsonb NOT NULL,
    teams jsonb DEFAULT '{}'::jsonb NOT NULL,
    CONSTRAINT catalog_only_row_check CHECK (only_row)
);

CREATE SEQUENCE public.catalog_revisions
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;

CREATE TABLE public.changes (
    id bigint NOT NULL,
    reader text NOT NULL,
    entries json NOT NULL
);

ALTER TABLE public.changes ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.changes_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE public.closed_forms (
    request_id text NOT NULL,
    closed_at timestamp with time zone NOT NULL
);

CREATE TABLE public.console_passes (
    hash text NOT NULL,
    kind text NOT NULL,
    actor text NOT NULL,
    expires_at timestamp with time zone NOT NULL,
    CONSTRAINT pass_has_a_known_kind CHECK ((kind = ANY (ARRAY['link'::text, 'session'::text])))
);

CREATE TABLE public.cursors (
    pipeline text NOT NULL,
    partition text NOT NULL,
    value json NOT NULL,
    sealed_value text,
    as_of timestamp with time zone NOT NULL
);

CREATE TABLE public.datadog_unsent (
    id bigint NOT NULL,
    kind text NOT NULL,
    at timestamp with time zone NOT NULL,
    body json NOT NULL,
    held_until timestamp with time zone DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone NOT NULL,
    CONSTRAINT datadog_unsent_kind_check CHECK ((kind = ANY (ARRAY['samples'::text, 'event'::text])))
);

ALTER TABLE public.datadog_unsent ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.datadog_unsent_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE public.day_tallies (
    date date NOT NULL,
    pipeline text NOT NULL,
    succeeded integer NOT NULL,
    failed integer NOT NULL,
    cancelled integer NOT NULL,
    skipped integer NOT NULL,
    recovered integer NOT NULL,
    ad_hoc integer NOT NULL,
    timed integer NOT NULL,
    seconds double precision NOT NULL,
    last_success_at timestamp with time zone
);

CREATE TABLE public.generations (
    run_id bigint NOT NULL,
    generation integer NOT NULL,
    version text NOT NULL,
    state text NOT NULL,
    reason text,
    started_at timestamp with time zone,
    finished_at timestamp with time zone,
    tasks json NOT NULL,
    CONSTRAINT generation_has_a_known_state CHECK ((state = ANY ('{scheduled,waiting,blocked,queued,running,succeeded,failed,cancelled,skipped}'::text[])))
);

CREATE SEQUENCE public.run_ids
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;

CREATE TABLE public.runs (
    id bigint DEFAULT nextval('public.run_ids'::regclass) NOT NULL,
    pipeline text NOT NULL,
    partition text DEFAULT ''::text NOT NULL,
    version text NOT NULL,
    slot timestamp with time zone,
    slot_key text,
    cadence text,
    period_start timestamp with time zone,
    period_end timestamp with time zone,
    date date NOT NULL,
    zone text NOT NULL,
    state text NOT NULL,
    generation integer DEFAULT 1 NOT NULL,
    priority smallint DEFAULT 2 NOT NULL,
    origin text NOT NULL,
    started_by text,
    params json DEFAULT '{}'::json NOT NULL,
    sealed_params text,
    idempotency_key text,
    group_id text,
    watched boolean DEFAULT false NOT NULL,
    stale boolean DEFAULT false NOT NULL,
    partial boolean DEFAULT false NOT NULL,
    reason text,
    skip text,
    replaced_by bigint,
    parked_on text,
    awaits text,
    stopping text,
    rerun_from text,
    open_tasks integer DEFAULT 0 NOT NULL,
    failed_tasks integer DEFAULT 0 NOT NULL,
    busy_tasks integer DEFAULT 0 NOT NULL,
    resting boolean DEFAULT false NOT NULL,
    deadline timestamp with time zone,
    succeeded_at timestamp with time zone,
    created_at timestamp with time zone NOT NULL,
    ready_at timestamp with time zone,
    started_at timestamp with time zone,
    finished_at timestamp with time zone,
    held boolean DEFAULT false NOT NULL,
    stale_pending boolean DEFAULT false NOT NULL,
    release bigint,
    timeout_at timestamp with time zone,
    CONSTRAINT run_finishes_with_its_state CHECK (((finished_at IS NOT NULL) = (state = ANY ('{succeeded,failed,cancelled,skipped}'::text[])))),
    CONSTRAINT run_has_a_known_state CHECK ((state = ANY ('{scheduled,waiting,blocked,queued,running,succeeded,failed,cancelled,skipped}'::text[])))
);

CREATE VIEW public.run_facts AS
 SELECT runs.id,
    runs.date,
    runs.partition,
    runs.pipeline,
    runs.finished_at,
    runs.cadence,
    date_bin('00:30:00'::interval, COALESCE(runs.slot, runs.created_at), '1970-01-01 00:00:00+00'::timestamp with time zone) AS half_hour,
    ((runs.state = 'succeeded'::text))::integer AS succeeded,
    ((runs.state = 'failed'::text))::integer AS failed,
    ((runs.state = 'cancelled'::text))::integer AS cancelled,
    ((runs.state = 'skipped'::text))::integer AS skipped,
    (
        CASE
            WHEN (runs.state = 'failed'::text) THEN false
            WHEN ((runs.state = ANY (ARRAY['succeeded'::text, 'skipped'::text])) AND (runs.failed_tasks > 0)) THEN true
            WHEN (runs.generation = 1) THEN false
            ELSE ( SELECT (count(*) > 0)
               FROM public.generations
              WHERE ((generations.run_id = runs.id) AND (generations.state = 'failed'::text)))
        END)::integer AS recovered,
    ((runs.slot IS NULL))::integer AS ad_hoc,
        CASE
            WHEN (runs.state = ANY (ARRAY['failed'::text, 'blocked'::text])) THEN runs.id
            ELSE NULL::bigint
        END AS trouble_id,
    (((runs.state = 'succeeded'::text) AND (runs.started_at IS NOT NULL)))::integer AS timed,
    COALESCE(
        CASE
            WHEN (runs.state = 'succeeded'::text) THEN date_part('epoch'::text, (runs.finished_at - runs.started_at))
            ELSE NULL::double precision
        END, (0)::double precision) AS seconds,
    ((runs.state = 'scheduled'::text))::integer AS scheduled,
    ((runs.state = 'waiting'::text))::integer AS waiting,
    ((runs.state = 'blocked'::text))::integer AS blocked,
    ((runs.state = 'queued'::text))::integer AS queued,
    ((runs.state = 'running'::text))::integer AS running
   FROM public.runs;

CREATE TABLE public.tally_mark (
    only_row boolean DEFAULT true NOT NULL,
    through_id bigint DEFAULT 0 NOT NULL,
    CONSTRAINT tally_mark_only_row_check CHECK (only_row)
);

CREATE TABLE public.untallied_runs (
    run_id bigint NOT NULL,
    noted_at timestamp with time zone DEFAULT now() NOT NULL
);

CREATE VIEW public.untallied_facts AS
 SELECT run_facts.id,
    run_facts.date,
    run_facts.partition,
    run_facts.pipeline,
    run_facts.finished_at,
    run_facts.cadence,
    run_facts.half_hour,
    run_facts.succeeded,
    run_facts.failed,
    run_facts.cancelled,
    run_facts.skipped,
    run_facts.recovered,
    run_facts.ad_hoc,
    run_facts.trouble_id,
    run_facts.timed,
    run_facts.seconds,
    run_facts.scheduled,
    run_facts.waiting,
    run_facts.blocked,
    run_facts.queued,
    run_facts.running
   FROM public.run_facts
  WHERE (run_facts.id = ANY (ARRAY( SELECT untallied_runs.run_id
           FROM public.untallied_runs
        UNION ALL
         SELECT generate_series(( SELECT (tally_mark.through_id + 1)
                   FROM public.tally_mark), ( SELECT max(runs.id) AS max
                   FROM public.runs)) AS generate_series)))
 OFFSET 0;

CREATE VIEW public.day_counts AS
 SELECT day_tallies.date,
    day_tallies.pipeline,
    day_tallies.succeeded,
    day_tallies.failed,
    day_tallies.cancelled,
    day_tallies.skipped,
    day_tallies.recovered,
    day_tallies.ad_hoc,
    day_tallies.timed,
    day_tallies.seconds,
    0 AS scheduled,
    0 AS waiting,
    0 AS blocked,
    0 AS queued,
    0 AS running
   FROM public.day_tallies
UNION ALL
 SELECT untallied_facts.date,
    untallied_facts.pipeline,
    untallied_facts.succeeded,
    untallied_facts.failed,
    untallied_facts.cancelled,
    untallied_facts.skipped,
    untallied_facts.recovered,
    untallied_facts.ad_hoc,
    untallied_facts.timed,
    untallied_facts.seconds,
    untallied_facts.scheduled,
    untallied_facts.waiting,
    untallied_facts.blocked,
    untallied_facts.queued,
    untallied_facts.running
   FROM public.untallied_facts;

CREATE TABLE public.deadlines (
    run_id bigint NOT NULL,
    task text NOT NULL,
    pipeline text NOT NULL,
    partition text NOT NULL,
    date date NOT NULL,
    due_at timestamp with time zone NOT NULL,
    state text DEFAULT 'open'::text NOT NULL,
    finished_at timestamp with time zone,
    expected_at timestamp with time zone,
    fix_by timestamp with time zone,
    at_risk_at timestamp with time zone,
    held_up_by text,
    incident_id bigint,
    check_at timestamp with time zone,
    CONSTRAINT deadlines_state_check CHECK ((state = ANY (ARRAY['open'::text, 'met'::text, 'missed'::text, 'waived'::text]))),
    CONSTRAINT open_deadline_is_watched CHECK (((check_at IS NOT NULL) = (state = 'open'::text)))
);

CREATE TABLE public.declines (
    run_id bigint NOT NULL,
    name text NOT NULL,
    turn integer NOT NULL,
    worker text NOT NULL,
    lack text NOT NULL,
    since timestamp with time zone NOT NULL
);

CREATE TABLE public.definitions (
    version text NOT NULL,
    pipeline text NOT NULL,
    definition json NOT NULL,
    created_at timestamp with time zone NOT NULL
);

CREATE TABLE public.edges (
    child_id bigint NOT NULL,
    parent_id bigint,
    parent_pipeline text NOT NULL,
    parent_partition text NOT NULL,
    parent_key text NOT NULL,
    parent_slot timestamp with time zone NOT NULL,
    optional boolean NOT NULL,
    read_generation integer,
    tasks text[]
);

CREATE TABLE public.editions (
    kind text NOT NULL,
    recipient text NOT NULL,
    period date NOT NULL,
    covered_until timestamp with time zone,
    CONSTRAINT editions_kind_check CHECK ((kind = ANY (ARRAY['digest'::text, 'week'::text, 'month'::text])))
);

CREATE TABLE public.event_uses (
    run_id bigint NOT NULL,
    task text NOT NULL,
    generation integer NOT NULL,
    attempt integer NOT NULL,
    event_seq bigint NOT NULL
);

CREATE TABLE public.events (
    seq bigint NOT NULL,
    name text NOT NULL,
    id text NOT NULL,
    at timestamp with time zone NOT NULL,
    partition text NOT NULL,
    status text NOT NULL,
    payload json,
    received_at timestamp with time zone NOT NULL,
    sealed_payload text,
    CONSTRAINT event_has_a_known_status CHECK ((status = ANY (ARRAY['succeeded'::text, 'failed'::text])))
);

ALTER TABLE public.events ALTER COLUMN seq ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.events_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE public.failed_attempts (
    run_id bigint NOT NULL,
    task text NOT NULL,
    generation integer NOT NULL,
    attempt integer NOT NULL,
    kind text NOT NULL,
    error text NOT NULL,
    started_at timestamp with time zone,
    finished_at timestamp with time zone NOT NULL,
    CONSTRAINT failed_attempts_kind_check CHECK ((kind = ANY (ARRAY['error'::text, 'timeout'::text, 'lost'::text, 'cancelled'::text])))
);

CREATE TABLE public.half_hour_tallies (
    date date NOT NULL,
    partition text NOT NULL,
    pipeline text NOT NULL,
    half_hour timestamp with time zone NOT NULL,
    succeeded integer NOT NULL,
    failed integer NOT NULL,
    cancelled integer NOT NULL,
    skipped integer NOT NULL,
    recovered integer NOT NULL,
    ad_hoc integer NOT NULL,
    timed integer NOT NULL,
    seconds double precision NOT NULL,
    trouble_id bigint
);

CREATE VIEW public.half_hour_counts AS
 SELECT half_hour_tallies.date,
    half_hour_tallies.partition,
    half_hour_tallies.pipeline,
    half_hour_tallies.half_hour,
    half_hour_tallies.trouble_id,
    half_hour_tallies.succeeded,
    half_hour_tallies.failed,
    half_hour_tallies.cancelled,
    half_hour_tallies.skipped,
    half_hour_tallies.recovered,
    half_hour_tallies.ad_hoc,
    half_hour_tallies.timed,
    half_hour_tallies.seconds,
    0 AS scheduled,
    0 AS waiting,
    0 AS blocked,
    0 AS queued,
    0 AS running
   FROM public.half_hour_tallies
UNION ALL
 SELECT untallied_facts.date,
    untallied_facts.partition,
    untallied_facts.pipeline,
    untallied_facts.half_hour,
    untallied_facts.trouble_id,
    untallied_facts.succeeded,
    untallied_facts.failed,
    untallied_facts.cancelled,
    untallied_facts.skipped,
    untallied_facts.recovered,
    untallied_facts.ad_hoc,
    untallied_facts.timed,
    untallied_facts.seconds,
    untallied_facts.scheduled,
    untallied_facts.waiting,
    untallied_facts.blocked,
    untallied_facts.queued,
    untallied_facts.running
   FROM public.untallied_facts;

CREATE TABLE public.health (
    only_row boolean DEFAULT true NOT NULL,
    checked_at timestamp with time zone DEFAULT '-infinity'::timestamp with time zone NOT NULL,
    watcher text,
    watched_at timestamp with time zone DEFAULT '-infinity'::timestamp with time zone NOT NULL,
    CONSTRAINT health_only_row_check CHECK (only_row)
);

CREATE TABLE public.holds (
    incident_id bigint NOT NULL,
    name text NOT NULL,
    targets text[] NOT NULL
);

CREATE TABLE public.incident_runs (
    incident_id bigint NOT NULL,
    run_id bigint NOT NULL,
    role text NOT NULL,
    pipeline text NOT NULL,
    partition text NOT NULL,
    generation integer NOT NULL,
    joined_at timestamp with time zone NOT NULL,
    redone boolean DEFAULT false NOT NULL,
    CONSTRAINT incident_runs_role_check CHECK ((role = ANY (ARRAY['cause'::text, 'held'::text])))
);

CREATE TABLE public.incidents (
    id bigint NOT NULL,
    kind text NOT NULL,
    pipeline text NOT NULL,
    team text,
    task text NOT NULL,
    signature text NOT NULL,
    error text NOT NULL,
    attempts integer DEFAULT 0 NOT NULL,
    link text,
    cause text NOT NULL,
    cause_set_by text,
    note text,
    opened_at timestamp with time zone NOT NULL,
    acknowledged_at timestamp with time zone,
    acknowledged_by text,
    resolved_at timestamp with time zone,
    resolved_by text,
    ledger jsonb DEFAULT '{"said": {}, "told": {}}'::jsonb NOT NULL,
    review_at timestamp with time zone,
    alert jsonb,
    name text GENERATED ALWAYS AS (COALESCE((alert ->> 'name'::text), pipeline)) STORED NOT NULL,
    CONSTRAINT incidents_kind_check CHECK ((kind = ANY (ARRAY['failure'::text, 'late'::text, 'outside'::text]))),
    CONSTRAINT outside_incident_has_an_alert CHECK (((kind = 'outside'::text) = (alert IS NOT NULL)))
);

ALTER TABLE public.incidents ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.incidents_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE public.key_checks (
    sealed text NOT NULL
);

CREATE TABLE public.large_operation (
    serial integer NOT NULL,
    key text,
    cause json,
    worked_at timestamp with time zone DEFAULT now() NOT NULL
);

CREATE TABLE public.large_steps (
    "position" integer NOT NULL,
    action text NOT NULL,
    run_id bigint NOT NULL,
    pipeline text NOT NULL,
    partition text NOT NULL,
    slot_key text,
    detail json NOT NULL,
    CONSTRAINT large_steps_action_check CHECK ((action = ANY (ARRAY['hold'::text, 'rerun'::text, 'cancel'::text, 'cancel-waiting'::text])))
);

CREATE TABLE public.limits (
    key text NOT NULL,
    used integer NOT NULL,
    parked integer NOT NULL,
    cooling json NOT NULL,
    due_at timestamp with time zone,
    CONSTRAINT limits_parked_check CHECK ((parked >= 0)),
    CONSTRAINT limits_used_check CHECK ((used >= 0))
);

CREATE TABLE public.logs (
    run_id bigint NOT NULL,
    task text NOT NULL,
    generation integer NOT NULL,
    attempt integer NOT NULL,
    turn integer NOT NULL,
    part integer NOT NULL,
    text text NOT NULL,
    packed bytea,
    bytes integer,
    line_ends integer,
    surplus_since timestamp with time zone
);
ALTER TABLE ONLY public.logs ALTER COLUMN packed SET STORAGE EXTERNAL;

CREATE TABLE public.market_batches (
    id text NOT NULL,
    cities jsonb NOT NULL,
    created_at timestamp with time zone NOT NULL
);

CREATE TABLE public.markets (
    id integer NOT NULL,
    key text NOT NULL,
    name text NOT NULL,
    operator text NOT NULL,
    operator_key text NOT NULL,
    timezone text NOT NULL,
    mds_url text NOT NULL,
    dialects jsonb NOT NULL,
    warehouses jsonb NOT NULL,
    deployment_spots jsonb NOT NULL,
    shifts jsonb NOT NULL,
    vans integer,
    van_capacity integer,
    extras jsonb NOT NULL,
    history_from timestamp with time zone NOT NULL,
    read_until timestamp with time zone NOT NULL,
    synced_at timestamp with time zone,
    created_at timestamp with time zone NOT NULL,
    unfinished boolean DEFAULT false NOT NULL,
    history_replaced boolean DEFAULT false NOT NULL
);

CREATE VIEW public.market_boundaries AS
 SELECT m.key AS market,
    b.source,
    b.geometry,
    b.area_km2,
    b.parts,
    b.coverage,
    b.updated_at,
    b.provisional
   FROM (public.boundaries b
     JOIN public.markets m ON ((m.id = b.market_id)));

CREATE TABLE public.mds_events (
    market_id integer NOT NULL,
    key uuid NOT NULL,
    hour timestamp with time zone NOT NULL,
    at timestamp with time zone NOT NULL,
    provider_id text,
    device_id text,
    vehicle_type text,
    state text,
    causes text[] NOT NULL,
    lat double precision,
    lng double precision,
    battery_percent integer,
    trip_id text
);

CREATE VIEW public.market_events AS
 SELECT m.key AS market,
    e.hour,
    e.at AS occurred_at,
    e.provider_id,
    e.device_id,
    e.vehicle_type,
    e.state,
    e.causes,
    (e.causes && ARRAY['maintenance'::text, 'maintenance_pick_up'::text]) AS is_maintenance,
    e.lat,
    e.lng,
    e.battery_percent,
    e.trip_id
   FROM (public.mds_events e
     JOIN public.markets m ON ((m.id = e.market_id)));

CREATE TABLE public.mds_hours (
    market_id integer NOT NULL,
    hour timestamp with time zone NOT NULL,
    kind text NOT NULL,
    state text NOT NULL,
    gap text,
    gap_detail text,
    tries integer NOT NULL,
    digest text,
    added integer NOT NULL,
    rejected integer NOT NULL,
    deviations jsonb NOT NULL,
    examples jsonb NOT NULL,
    changed boolean NOT NULL,
    read_at timestamp with time zone NOT NULL,
    next_read_at timestamp with time zone,
    CONSTRAINT mds_hours_kind_check CHECK ((kind = ANY (ARRAY['trips'::text, 'events'::text]))),
    CONSTRAINT mds_hours_state_check CHECK ((state = ANY (ARRAY['complete'::text, 'open'::text, 'gap'::text, 'no_service'::text])))
);

CREATE VIEW public.market_hours AS
 SELECT m.key AS market,
    h.hour,
    h.kind,
    h.state,
    h.gap,
    h.gap_detail,
    h.rejected,
    h.deviations,
    h.examples AS rejected_examples,
    h.read_at,
    h.next_read_at
   FROM (public.mds_hours h
     JOIN public.markets m ON ((m.id = h.market_id)));

CREATE TABLE public.market_onboardings (
    key text NOT NULL,
    settled_run_id bigint NOT NULL
);

CREATE TABLE public.mds_trips (
    market_id integer NOT NULL,
    key uuid NOT NULL,
    hour timestamp with time zone NOT NULL,
    at timestamp with time zone NOT NULL,
    provider_id text,
    device_id text,
    vehicle_type text,
    trip_id text NOT NULL,
    trip_type text,
    started_at timestamp with time zone,
    start_lat double precision,
    start_lng double precision,
    end_lat double precision,
    end_lng double precision,
    duration_seconds integer,
    distance_metres integer
);

CREATE VIEW public.market_trips AS
 SELECT m.key AS market,
    t.hour,
    t.trip_id,
    t.provider_id,
    t.device_id,
    t.vehicle_type,
    t.trip_type,
    t.started_at,
    t.at AS ended_at,
    t.start_lat,
    t.start_lng,
    t.end_lat,
    t.end_lng,
    t.duration_seconds,
    t.distance_metres
   FROM (public.mds_trips t
     JOIN public.markets m ON ((m.id = t.market_id)));

ALTER TABLE public.markets ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.markets_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE public.mds_credential_runs (
    run_id bigint NOT NULL
);

CREATE UNLOGGED TABLE public.mds_pace (
    operator_key text NOT NULL,
    in_flight jsonb DEFAULT '{}'::jsonb NOT NULL,
    cooling double precision[] DEFAULT '{}'::double precision[] NOT NULL,
    strain double precision DEFAULT 0 NOT NULL,
    paused_until double precision DEFAULT 0 NOT NULL,
    next_turn text,
    next_turn_until double precision DEFAULT 0 NOT NULL
);

CREATE TABLE public.metric_notes (
    id bigint NOT NULL,
    at timestamp with time zone NOT NULL,
    note json NOT NULL
);

ALTER TABLE public.metric_notes ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.metric_notes_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE public.metric_turns (
    only_row boolean DEFAULT true NOT NULL,
    counted_at timestamp with time zone DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone NOT NULL,
    gauged_at timestamp with time zone DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone NOT NULL,
    CONSTRAINT metric_turns_only_row_check CHECK (only_row)
);

CREATE TABLE public.mutes (
    id bigint NOT NULL,
    recipient text NOT NULL,
    scope text NOT NULL,
    target text NOT NULL,
    ends_at timestamp with time zone NOT NULL,
    muted_by text NOT NULL,
    CONSTRAINT mutes_scope_check CHECK ((scope = ANY (ARRAY['pipeline'::text, 'team'::text, 'tag'::text, 'market'::text, 'alert'::text, 'label'::text, 'incident'::text])))
);

ALTER TABLE public.mutes ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.mutes_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE public.outbox (
    id bigint NOT NULL,
    key text NOT NULL,
    transport text NOT NULL,
    destination text NOT NULL,
    direct boolean GENERATED ALWAYS AS (("left"(destination, 1) = ANY (ARRAY['U'::text, 'W'::text]))) STORED,
    fallback_to text,
    thread_of text,
    priority smallint NOT NULL,
    payload json NOT NULL,
    hash text NOT NULL,
    queued_at timestamp with time zone NOT NULL,
    due_at timestamp with time zone,
    lease_until timestamp with time zone,
    claims integer DEFAULT 0 NOT NULL,
    failures integer DEFAULT 0 NOT NULL,
    doubt_since timestamp with time zone,
    marker uuid DEFAULT gen_random_uuid() NOT NULL,
    channel text,
    ts text,
    uploads json DEFAULT '{}'::json NOT NULL,
    sent_at timestamp with time zone,
    error text,
    picture_checks integer DEFAULT 0 NOT NULL,
    picture_checked_at timestamp with time zone
);

CREATE TABLE public.outbox_holds (
    scope text NOT NULL,
    until timestamp with time zone NOT NULL,
    reason text NOT NULL
);

ALTER TABLE public.outbox ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.outbox_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE public.outside_alerts (
    key text NOT NULL,
    firing boolean NOT NULL,
    notification jsonb NOT NULL,
    heard_at timestamp with time zone NOT NULL,
    unread boolean NOT NULL,
    unread_firing jsonb,
    incident_id bigint
);

CREATE TABLE public.partitions (
    set text NOT NULL,
    key text NOT NULL,
    timezone text,
    "values" jsonb NOT NULL,
    created_at timestamp with time zone NOT NULL,
    retired_at timestamp with time zone,
    sealed_values text,
    only_for text[]
);

CREATE TABLE public.pause_summaries (
    pause_id bigint NOT NULL
);

CREATE TABLE public.pauses (
    id bigint NOT NULL,
    kind text NOT NULL,
    target text NOT NULL,
    starts_at timestamp with time zone NOT NULL,
    ends_at timestamp with time zone,
    paused_by text NOT NULL,
    reason text,
    set text,
    CONSTRAINT pauses_kind_check CHECK ((kind = ANY (ARRAY['pipeline'::text, 'team'::text, 'tag'::text, 'partition'::text, 'pool'::text])))
);

ALTER TABLE public.pauses ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.pauses_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE public.ping_addresses (
    pipeline text NOT NULL,
    hash text NOT NULL
);

CREATE TABLE public.pipelines (
    name text NOT NULL,
    version text NOT NULL,
    team text,
    registered_at timestamp with time zone NOT NULL,
    removed_at timestamp with time zone,
    release bigint,
    renamed_to text
);

CREATE TABLE public.platform_quotas (
    key text NOT NULL,
    free_at timestamp with time zone NOT NULL
);

CREATE TABLE public.processes (
    id text NOT NULL,
    project text NOT NULL,
    pipelines text[] NOT NULL,
    seen_at timestamp with time zone NOT NULL
);

CREATE TABLE public.progress_allowance (
    only_row boolean DEFAULT true NOT NULL,
    spent_until timestamp with time zone DEFAULT now() NOT NULL,
    CONSTRAINT progress_allowance_only_row_check CHECK (only_row)
);

CREATE TABLE public.progress_messages (
    key text NOT NULL,
    channel text NOT NULL,
    user_id text,
    title text,
    note text,
    created_at timestamp with time zone NOT NULL,
    changed bigint DEFAULT 1 NOT NULL,
    rendered bigint DEFAULT 0 NOT NULL,
    rest_until timestamp with time zone DEFAULT '-infinity'::timestamp with time zone NOT NULL,
    short_rest_until timestamp with time zone DEFAULT '-infinity'::timestamp with time zone NOT NULL,
    refresh_at timestamp with time zone,
    ended boolean DEFAULT false NOT NULL,
    thread_of text
);

CREATE TABLE public.progress_runs (
    key text NOT NULL,
    run_id bigint NOT NULL,
    generation integer NOT NULL,
    "position" bigint NOT NULL,
    called_off boolean DEFAULT false NOT NULL
);

ALTER TABLE public.progress_runs ALTER COLUMN "position" ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.progress_runs_position_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE public.release_files (
    digest text NOT NULL,
    project text NOT NULL,
    archive bytea NOT NULL,
    uploaded_at timestamp with time zone DEFAULT now() NOT NULL
);
ALTER TABLE ONLY public.release_files ALTER COLUMN archive SET STORAGE EXTERNAL;

CREATE TABLE public.releases (
    id bigint NOT NULL,
    hash text NOT NULL,
    registered_at timestamp with time zone NOT NULL,
    project text DEFAULT 'main'::text NOT NULL,
    deployed_by text DEFAULT 'system:signalbox'::text NOT NULL,
    why text,
    files text,
    versions text[],
    settings json DEFAULT '{}'::json NOT NULL,
    changes json DEFAULT '{"added":[],"changed":[],"removed":[],"rescheduled":[]}'::json NOT NULL,
    previous bigint,
    restores bigint,
    announced boolean DEFAULT false NOT NULL
);

ALTER TABLE public.releases ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.releases_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE public.rename_questions (
    id bigint NOT NULL,
    pipeline text NOT NULL,
    former text NOT NULL,
    past_slots integer NOT NULL,
    asked text[] DEFAULT '{}'::text[] NOT NULL,
    answer text,
    answered_by text,
    announced boolean DEFAULT false NOT NULL,
    CONSTRAINT rename_questions_answer_check CHECK ((answer = ANY (ARRAY['renamed'::text, 'new'::text, 'withdrawn'::text])))
);

ALTER TABLE public.rename_questions ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.rename_questions_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE public.rerun_drafts (
    id text NOT NULL,
    user_id text NOT NULL,
    draft json NOT NULL,
    created_at timestamp with time zone NOT NULL
);

CREATE TABLE public.reruns (
    id text NOT NULL,
    kind text NOT NULL,
    requested_by text NOT NULL,
    run_ids jsonb NOT NULL,
    asked_run_ids jsonb NOT NULL,
    created_at timestamp with time zone NOT NULL,
    owners_told boolean DEFAULT false NOT NULL,
    subject text,
    excluded text[] DEFAULT '{}'::text[] NOT NULL,
    held_run_ids jsonb DEFAULT '[]'::jsonb NOT NULL,
    taken_along jsonb DEFAULT '[]'::jsonb NOT NULL,
    stale_run_ids jsonb DEFAULT '[]'::jsonb NOT NULL
);

CREATE TABLE public.run_backups (
    run_id bigint NOT NULL,
    created_at timestamp with time zone,
    reads jsonb,
    generation integer,
    version text,
    state text,
    reason text,
    skip text,
    replaced_by bigint,
    stale boolean,
    stale_pending boolean,
    partial boolean,
    origin text,
    started_by text,
    group_id text,
    priority smallint,
    open_tasks integer,
    failed_tasks integer,
    ready_at timestamp with time zone,
    started_at timestamp with time zone,
    finished_at timestamp with time zone,
    release bigint
);

CREATE TABLE public.secrets (
    name text NOT NULL,
    sealed text NOT NULL
);

CREATE TABLE public.setup_trials (
    files text NOT NULL,
    setup text NOT NULL,
    queues text[] NOT NULL,
    worker text,
    seen_at timestamp with time zone DEFAULT now() NOT NULL,
    finished boolean DEFAULT false NOT NULL,
    error text
);

CREATE TABLE public.slack_messages_handled (
    id text NOT NULL,
    handled_at timestamp with time zone NOT NULL
);

CREATE TABLE public.slack_names (
    name text NOT NULL,
    id text,
    missed boolean DEFAULT false NOT NULL,
    file text NOT NULL,
    line integer NOT NULL
);

CREATE TABLE public.stale_notices (
    run_id bigint NOT NULL,
    generation integer NOT NULL,
    sent_at timestamp with time zone
);

CREATE TABLE public.stalls (
    subject text NOT NULL,
    mark text NOT NULL,
    since timestamp with time zone NOT NULL
);

CREATE TABLE public.subscriptions (
    id bigint NOT NULL,
    recipient text NOT NULL,
    scope text NOT NULL,
    target text NOT NULL,
    kinds text[] NOT NULL,
    timezone text,
    created_at timestamp with time zone NOT NULL,
    digest_added_at timestamp with time zone,
    CONSTRAINT subscriptions_kinds_check CHECK (((kinds <@ '{failure,sla,success,digest}'::text[]) AND (cardinality(kinds) > 0))),
    CONSTRAINT subscriptions_scope_check CHECK ((scope = ANY (ARRAY['pipeline'::text, 'team'::text, 'tag'::text, 'market'::text, 'alert'::text, 'label'::text])))
);

ALTER TABLE public.subscriptions ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.subscriptions_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE public.success_notices (
    recipient text NOT NULL,
    sequence integer NOT NULL,
    quiet_until timestamp with time zone NOT NULL,
    gathered jsonb NOT NULL
);

CREATE TABLE public.task_backups (
    run_id bigint NOT NULL,
    name text NOT NULL,
    turn integer,
    queue text,
    state text,
    attempts integer,
    failures integer,
    upstream text,
    error text,
    link text,
    ready_at timestamp with time zone,
    started_at timestamp with time zone,
    finished_at timestamp with time zone,
    output json,
    sealed_output text,
    progress json,
    checkpoint json,
    sealed_checkpoint text,
    key_suffix text,
    item json,
    sealed_item text,
    passed boolean DEFAULT false NOT NULL,
    warned boolean DEFAULT false NOT NULL
);

CREATE TABLE public.task_tallies (
    date date NOT NULL,
    partition text NOT NULL,
    pipeline text NOT NULL,
    half_hour timestamp with time zone NOT NULL,
    task text NOT NULL,
    failed_attempts integer NOT NULL,
    flaky_runs integer NOT NULL
);

CREATE VIEW public.task_counts AS
 SELECT task_tallies.date,
    task_tallies.partition,
    task_tallies.pipeline,
    task_tallies.task,
    task_tallies.failed_attempts,
    task_tallies.flaky_runs
   FROM public.task_tallies
UNION ALL
 SELECT run.date,
    run.partition,
    run.pipeline,
    attempts.task,
    attempts.count AS failed_attempts,
    run.succeeded AS flaky_runs
   FROM public.untallied_facts run,
    LATERAL ( SELECT failed_attempts.task,
            (count(*))::integer AS count
           FROM public.failed_attempts
          WHERE ((failed_attempts.run_id = run.id) AND (failed_attempts.kind <> 'cancelled'::text))
          GROUP BY failed_attempts.task) attempts;

CREATE TABLE public.tasks (
    run_id bigint NOT NULL,
    name text NOT NULL,
    state text NOT NULL,
    priority smallint DEFAULT 2 NOT NULL,
    queue text DEFAULT 'default'::text NOT NULL,
    attempts integer DEFAULT 0 NOT NULL,
    failures integer DEFAULT 0 NOT NULL,
    unmet_needs integer DEFAULT 0 NOT NULL,
    upstream text DEFAULT 'succeeded'::text NOT NULL,
    parked_on text,
    holds json DEFAULT '[]'::json NOT NULL,
    turn integer DEFAULT 0 NOT NULL,
    offered_at timestamp with time zone,
    worker text,
    lease_until timestamp with time zone,
    due_at timestamp with time zone,
    timeout_at timestamp with time zone,
    stop text,
    handle json,
    waits boolean DEFAULT false NOT NULL,
    waiting_for text,
    wake_on text,
    link text,
    error text,
    ready_at timestamp with time zone,
    started_at timestamp with time zone,
    finished_at timestamp with time zone,
    output json,
    progress json,
    checkpoint json,
    sealed_output text,
    sealed_checkpoint text,
    sealed_handle text,
    key_suffix text DEFAULT ''::text NOT NULL,
    item json,
    sealed_item text,
    passed boolean DEFAULT false NOT NULL,
    warned boolean DEFAULT false NOT NULL,
    CONSTRAINT lease_has_a_worker CHECK (((worker IS NULL) = (lease_until IS NULL))),
    CONSTRAINT task_has_a_known_state CHECK ((state = ANY ('{pending,queued,running,retrying,succeeded,failed,upstream_failed,cancelled,skipped}'::text[])))
);

CREATE TABLE public.timetables (
    pipeline text NOT NULL,
    partition text NOT NULL,
    start timestamp with time zone NOT NULL,
    eras json NOT NULL,
    due_at timestamp with time zone
);

CREATE TABLE public.unpruned_runs (
    id bigint NOT NULL,
    brief boolean NOT NULL,
    finished_at timestamp with time zone NOT NULL,
    run_ids bigint[] NOT NULL
);

ALTER TABLE public.unpruned_runs ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.unpruned_runs_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE public.workers (
    id text NOT NULL,
    queues text[] NOT NULL,
    versions text[] DEFAULT '{}'::text[] NOT NULL,
    seen_at timestamp with time zone NOT NULL,
    former_queues text[] DEFAULT '{}'::text[] NOT NULL
);

CREATE VIEW reporting.pipelines AS
 SELECT pipelines.name AS pipeline,
    COALESCE(pipelines.team, ''::text) AS team,
    pipelines.registered_at,
    pipelines.removed_at
   FROM public.pipelines;

CREATE VIEW reporting.deadlines AS
 SELECT deadlines.run_id,
    deadlines.pipeline,
    pipelines.team,
    deadlines.partition,
    deadlines.task,
    deadlines.date,
    deadlines.due_at,
    deadlines.state,
    deadlines.finished_at,
    deadlines.at_risk_at,
    deadlines.held_up_by
   FROM (public.deadlines
     LEFT JOIN reporting.pipelines USING (pipeline));

CREATE VIEW reporting.incidents AS
 SELECT incidents.id,
    incidents.kind,
    incidents.pipeline,
    COALESCE(incidents.team, ''::text) AS team,
    incidents.task,
    incidents.cause,
    incidents.note,
    incidents.opened_at,
    incidents.acknowledged_at,
    incidents.resolved_at,
        CASE
            WHEN (incidents.resolved_by IS NULL) THEN date_part('epoch'::text, (incidents.resolved_at - incidents.opened_at))
            ELSE NULL::double precision
        END AS seconds_to_recover,
    (incidents.resolved_by IS NOT NULL) AS closed,
    incidents.name
   FROM public.incidents;

CREATE VIEW reporting.runs AS
 SELECT runs.id,
    runs.pipeline,
    pipelines.team,
    runs.partition,
    runs.date,
    runs.slot,
    runs.state,
    runs.generation,
    runs.origin,
    runs.stale,
    runs.reason,
    runs.deadline,
    runs.created_at,
    runs.started_at,
    runs.finished_at,
    date_part('epoch'::text, (runs.finished_at - runs.started_at)) AS seconds
   FROM (public.runs
     LEFT JOIN reporting.pipelines USING (pipeline));

CREATE VIEW reporting.runs_by_day AS
 SELECT day_counts.date,
    day_counts.pipeline,
    pipelines.team,
    sum(day_counts.succeeded) AS succeeded,
    sum(day_counts.failed) AS failed,
    sum(day_counts.cancelled) AS cancelled,
    sum(day_counts.skipped) AS skipped,
    sum(day_counts.recovered) AS recovered,
    sum((((day_counts.waiting + day_counts.blocked) + day_counts.queued) + day_counts.running)) AS unfinished,
    (sum(day_counts.seconds) / (NULLIF(sum(day_counts.timed), 0))::double precision) AS average_seconds
   FROM (public.day_counts
     LEFT JOIN reporting.pipelines USING (pipeline))
  GROUP BY day_counts.date, day_counts.pipeline, pipelines.team;

CREATE VIEW reporting.runs_by_half_hour AS
 SELECT half_hour_counts.half_hour,
    half_hour_counts.date,
    half_hour_counts.pipeline,
    pipelines.team,
    half_hour_counts.partition,
    sum(half_hour_counts.succeeded) AS succeeded,
    sum(half_hour_counts.failed) AS failed,
    sum(half_hour_counts.cancelled) AS cancelled,
    sum(half_hour_counts.skipped) AS skipped,
    sum(half_hour_counts.recovered) AS recovered,
    sum((((half_hour_counts.waiting + half_hour_counts.blocked) + half_hour_counts.queued) + half_hour_counts.running)) AS unfinished,
    (sum(half_hour_counts.seconds) / (NULLIF(sum(half_hour_counts.timed), 0))::double precision) AS average_seconds
   FROM (public.half_hour_counts
     LEFT JOIN reporting.pipelines USING (pipeline))
  GROUP BY half_hour_counts.half_hour, half_hour_counts.date, half_hour_counts.pipeline, pipelines.team, half_hour_counts.partition;

CREATE VIEW reporting.task_failures AS
 SELECT task_counts.date,
    task_counts.pipeline,
    pipelines.team,
    task_counts.task,
    sum(task_counts.failed_attempts) AS failed_attempts,
    sum(task_counts.flaky_runs) AS flaky_runs
   FROM (public.task_counts
     LEFT JOIN reporting.pipelines USING (pipeline))
  GROUP BY task_counts.date, task_counts.pipeline, pipelines.team, task_counts.task;

ALTER TABLE ONLY public.api_tokens
    ADD CONSTRAINT api_tokens_hash_key UNIQUE (hash);

ALTER TABLE ONLY public.api_tokens
    ADD CONSTRAINT api_tokens_pkey PRIMARY KEY (name);

ALTER TABLE ONLY public.approvals
    ADD CONSTRAINT approvals_pkey PRIMARY KEY (key);

ALTER TABLE ONLY public.audit
    ADD CONSTRAINT audit_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.beats
    ADD CONSTRAINT beats_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.boundaries
    ADD CONSTRAINT boundaries_pkey PRIMARY KEY (market_id);

ALTER TABLE ONLY public.callbacks
    ADD CONSTRAINT callbacks_pkey PRIMARY KEY (key);

ALTER TABLE ONLY public.catalog
    ADD CONSTRAINT catalog_pkey PRIMARY KEY (only_row);

ALTER TABLE ONLY public.changes
    ADD CONSTRAINT changes_pkey PRIMARY KEY (reader, id);

ALTER TABLE ONLY public.closed_forms
    ADD CONSTRAINT closed_forms_pkey PRIMARY KEY (request_id);

ALTER TABLE ONLY public.console_passes
    ADD CONSTRAINT console_passes_pkey PRIMARY KEY (hash);

ALTER TABLE ONLY public.cursors
    ADD CONSTRAINT cursors_pkey PRIMARY KEY (pipeline, partition);

ALTER TABLE ONLY public.datadog_unsent
    ADD CONSTRAINT datadog_unsent_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.day_tallies
    ADD CONSTRAINT day_tallies_pkey PRIMARY KEY (pipeline, date);

ALTER TABLE ONLY public.deadlines
    ADD CONSTRAINT deadlines_pkey PRIMARY KEY (run_id, task);

ALTER TABLE ONLY public.declines
    ADD CONSTRAINT declines_pkey PRIMARY KEY (run_id, name, turn, worker);

ALTER TABLE ONLY public.definitions
    ADD CONSTRAINT definitions_pkey PRIMARY KEY (version);

ALTER TABLE ONLY public.edges
    ADD CONSTRAINT edges_pkey PRIMARY KEY (child_id, parent_pipeline, parent_partition, parent_key);

ALTER TABLE ONLY public.editions
    ADD CONSTRAINT editions_pkey PRIMARY KEY (kind, recipient);

ALTER TABLE ONLY public.event_uses
    ADD CONSTRAINT event_uses_pkey PRIMARY KEY (run_id, task, generation, attempt);

ALTER TABLE ONLY public.events
    ADD CONSTRAINT events_name_id_key UNIQUE (name, id);

ALTER TABLE ONLY public.events
    ADD CONSTRAINT events_pkey PRIMARY KEY (seq);

ALTER TABLE ONLY public.failed_attempts
    ADD CONSTRAINT failed_attempts_pkey PRIMARY KEY (run_id, task, generation, attempt);

ALTER TABLE ONLY public.generations
    ADD CONSTRAINT generations_pkey PRIMARY KEY (run_id, generation);

ALTER TABLE ONLY public.half_hour_tallies
    ADD CONSTRAINT half_hour_tallies_pkey PRIMARY KEY (date, partition, pipeline, half_hour);

ALTER TABLE ONLY public.health
    ADD CONSTRAINT health_pkey PRIMARY KEY (only_row);

ALTER TABLE ONLY public.holds
    ADD CONSTRAINT holds_pkey PRIMARY KEY (incident_id);

ALTER TABLE ONLY public.incident_runs
    ADD CONSTRAINT incident_runs_pkey PRIMARY KEY (incident_id, run_id);

ALTER TABLE ONLY public.incidents
    ADD CONSTRAINT incidents_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.key_checks
    ADD CONSTRAINT key_checks_pkey PRIMARY KEY (sealed);

ALTER TABLE ONLY public.large_operation
    ADD CONSTRAINT large_operation_pkey PRIMARY KEY (serial);

ALTER TABLE ONLY public.large_steps
    ADD CONSTRAINT large_steps_pkey PRIMARY KEY ("position");

ALTER TABLE ONLY public.limits
    ADD CONSTRAINT limits_pkey PRIMARY KEY (key);

ALTER TABLE ONLY public.logs
    ADD CONSTRAINT logs_pkey PRIMARY KEY (run_id, task, generation, attempt, turn, part);

ALTER TABLE ONLY public.market_batches
    ADD CONSTRAINT market_batches_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.market_onboardings
    ADD CONSTRAINT market_onboardings_pkey PRIMARY KEY (key);

ALTER TABLE ONLY public.markets
    ADD CONSTRAINT markets_key_key UNIQUE (key);

ALTER TABLE ONLY public.markets
    ADD CONSTRAINT markets_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.mds_credential_runs
    ADD CONSTRAINT mds_credential_runs_pkey PRIMARY KEY (run_id);

ALTER TABLE ONLY public.mds_events
    ADD CONSTRAINT mds_events_pkey PRIMARY KEY (market_id, key);

ALTER TABLE ONLY public.mds_hours
    ADD CONSTRAINT mds_hours_pkey PRIMARY KEY (market_id, hour, kind);

ALTER TABLE ONLY public.mds_pace
    ADD CONSTRAINT mds_pace_pkey PRIMARY KEY (operator_key);

ALTER TABLE ONLY public.mds_trips
    ADD CONSTRAINT mds_trips_pkey PRIMARY KEY (market_id, key);

ALTER TABLE ONLY public.metric_notes
    ADD CONSTRAINT metric_notes_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.metric_turns
    ADD CONSTRAINT metric_turns_pkey PRIMARY KEY (only_row);

ALTER TABLE ONLY public.mutes
    ADD CONSTRAINT mutes_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.mutes
    ADD CONSTRAINT mutes_recipient_scope_target_key UNIQUE (recipient, scope, target);

ALTER TABLE ONLY public.outbox_holds
    ADD CONSTRAINT outbox_holds_pkey PRIMARY KEY (scope);

ALTER TABLE ONLY public.outbox
    ADD CONSTRAINT outbox_key_key UNIQUE (key);

ALTER TABLE ONLY public.outbox
    ADD CONSTRAINT outbox_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.outside_alerts
    ADD CONSTRAINT outside_alerts_pkey PRIMARY KEY (key);

ALTER TABLE ONLY public.partitions
    ADD CONSTRAINT partitions_pkey PRIMARY KEY (set, key);

ALTER TABLE ONLY public.pause_summaries
    ADD CONSTRAINT pause_summaries_pkey PRIMARY KEY (pause_id);

ALTER TABLE ONLY public.pauses
    ADD CONSTRAINT pauses_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.ping_addresses
    ADD CONSTRAINT ping_addresses_hash_key UNIQUE (hash);

ALTER TABLE ONLY public.ping_addresses
    ADD CONSTRAINT ping_addresses_pkey PRIMARY KEY (pipeline);

ALTER TABLE ONLY public.pipelines
    ADD CONSTRAINT pipelines_pkey PRIMARY KEY (name);

ALTER TABLE ONLY public.platform_quotas
    ADD CONSTRAINT platform_quotas_pkey PRIMARY KEY (key);

ALTER TABLE ONLY public.processes
    ADD CONSTRAINT processes_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.progress_allowance
    ADD CONSTRAINT progress_allowance_pkey PRIMARY KEY (only_row);

ALTER TABLE ONLY public.progress_messages
    ADD CONSTRAINT progress_messages_pkey PRIMARY KEY (key);

ALTER TABLE ONLY public.progress_runs
    ADD CONSTRAINT progress_runs_pkey PRIMARY KEY (key, run_id);

ALTER TABLE ONLY public.release_files
    ADD CONSTRAINT release_files_pkey PRIMARY KEY (digest);

ALTER TABLE ONLY public.releases
    ADD CONSTRAINT releases_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.rename_questions
    ADD CONSTRAINT rename_questions_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.rerun_drafts
    ADD CONSTRAINT rerun_drafts_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.reruns
    ADD CONSTRAINT reruns_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.run_backups
    ADD CONSTRAINT run_backups_pkey PRIMARY KEY (run_id);

ALTER TABLE ONLY public.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.secrets
    ADD CONSTRAINT secrets_pkey PRIMARY KEY (name);

ALTER TABLE ONLY public.setup_trials
    ADD CONSTRAINT setup_trials_pkey PRIMARY KEY (files);

ALTER TABLE ONLY public.slack_messages_handled
    ADD CONSTRAINT slack_messages_handled_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.slack_names
    ADD CONSTRAINT slack_names_pkey PRIMARY KEY (name);

ALTER TABLE ONLY public.stale_notices
    ADD CONSTRAINT stale_notices_pkey PRIMARY KEY (run_id);

ALTER TABLE ONLY public.stalls
    ADD CONSTRAINT stalls_pkey PRIMARY KEY (subject);

ALTER TABLE ONLY public.subscriptions
    ADD CONSTRAINT subscriptions_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.subscriptions
    ADD CONSTRAINT subscriptions_recipient_scope_target_key UNIQUE (recipient, scope, target);

ALTER TABLE ONLY public.success_notices
    ADD CONSTRAINT success_notices_pkey PRIMARY KEY (recipient);

ALTER TABLE ONLY public.tally_mark
    ADD CONSTRAINT tally_mark_pkey PRIMARY KEY (only_row);

ALTER TABLE ONLY public.task_backups
    ADD CONSTRAINT task_backups_pkey PRIMARY KEY (run_id, name);

ALTER TABLE ONLY public.task_tallies
    ADD CONSTRAINT task_tallies_pkey PRIMARY KEY (date, partition, pipeline, half_hour, task);

ALTER TABLE ONLY public.tasks
    ADD CONSTRAINT tasks_pkey PRIMARY KEY (run_id, name);

ALTER TABLE ONLY public.timetables
    ADD CONSTRAINT timetables_pkey PRIMARY KEY (pipeline, partition);

ALTER TABLE ONLY public.unpruned_runs
    ADD CONSTRAINT unpruned_runs_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.untallied_runs
    ADD CONSTRAINT untallied_runs_pkey PRIMARY KEY (run_id);

ALTER TABLE ONLY public.workers
    ADD CONSTRAINT workers_pkey PRIMARY KEY (id);

CREATE INDEX approvals_by_task ON public.approvals USING btree (run_id, task);

CREATE INDEX approvals_open ON public.approvals USING btree (expires_at) WHERE (state = 'open'::text);

CREATE INDEX audit_by_actor ON public.audit USING btree (actor, id);

CREATE INDEX audit_by_subject ON public.audit USING btree (subject, id);

CREATE INDEX beats_newest ON public.beats USING btree (pipeline, partition, id);

CREATE UNIQUE INDEX beats_of_execution ON public.beats USING btree (pipeline, partition, execution) WHERE (execution IS NOT NULL);

CREATE INDEX beats_of_run ON public.beats USING btree (run_id);

CREATE INDEX callbacks_by_task ON public.callbacks USING btree (run_id, task);

CREATE INDEX day_tallies_by_date ON public.day_tallies USING btree (date);

CREATE INDEX deadlines_by_date ON public.deadlines USING btree (date, pipeline);

CREATE INDEX deadlines_by_incident ON public.deadlines USING btree (incident_id) WHERE (incident_id IS NOT NULL);

CREATE INDEX deadlines_by_time ON public.deadlines USING btree (due_at);

CREATE INDEX deadlines_missed ON public.deadlines USING btree (due_at) WHERE (state = 'missed'::text);

CREATE INDEX deadlines_to_check ON public.deadlines USING btree (check_at) WHERE (check_at IS NOT NULL);

CREATE INDEX edges_by_parent ON public.edges USING btree (parent_id) WHERE (parent_id IS NOT NULL);

CREATE INDEX edges_by_period ON public.edges USING btree (parent_pipeline, parent_partition, parent_key) WHERE (parent_id IS NOT NULL);

CREATE INDEX edges_unlinked ON public.edges USING btree (parent_pipeline, parent_partition, parent_key) WHERE (parent_id IS NULL);

CREATE INDEX event_uses_by_event ON public.event_uses USING btree (event_seq);

CREATE INDEX events_by_time ON public.events USING btree (name, partition, at);

CREATE INDEX failed_attempts_by_time ON public.failed_attempts USING btree (finished_at);

CREATE INDEX half_hour_tallies_by_time ON public.half_hour_tallies USING btree (half_hour);

CREATE INDEX incident_runs_by_run ON public.incident_runs USING btree (run_id);

CREATE INDEX incidents_by_end ON public.incidents USING btree (resolved_at) WHERE (resolved_at IS NOT NULL);

CREATE INDEX incidents_by_pipeline ON public.incidents USING btree (pipeline, opened_at);

CREATE INDEX incidents_by_time ON public.incidents USING btree (opened_at);

CREATE INDEX incidents_open ON public.incidents USING btree (pipeline) WHERE (resolved_at IS NULL);

CREATE INDEX incidents_to_review ON public.incidents USING btree (review_at) WHERE (review_at IS NOT NULL);

CREATE INDEX large_steps_by_period ON public.large_steps USING btree (slot_key, pipeline, partition) WHERE (action = 'rerun'::text);

CREATE INDEX large_steps_by_run ON public.large_steps USING btree (run_id);

CREATE INDEX limits_due ON public.limits USING btree (due_at) WHERE (due_at IS NOT NULL);

CREATE INDEX logs_surplus ON public.logs USING btree (surplus_since) WHERE (surplus_since IS NOT NULL);

CREATE INDEX markets_by_operator ON public.markets USING btree (operator_key);

CREATE INDEX mds_events_by_hour ON public.mds_events USING btree (market_id, hour);

CREATE INDEX mds_hours_changed ON public.mds_hours USING btree (market_id) WHERE changed;

CREATE INDEX mds_hours_due ON public.mds_hours USING btree (market_id) WHERE (next_read_at IS NOT NULL);

CREATE INDEX mds_hours_gaps ON public.mds_hours USING btree (market_id, hour) WHERE (state = 'gap'::text);

CREATE INDEX mds_trips_by_hour ON public.mds_trips USING btree (market_id, hour);

CREATE UNIQUE INDEX one_open_rename_question ON public.rename_questions USING btree (pipeline) WHERE (answer IS NULL);

CREATE INDEX outbox_by_age ON public.outbox USING btree (queued_at);

CREATE INDEX outbox_by_ts ON public.outbox USING btree (ts) WHERE (ts IS NOT NULL);

CREATE INDEX outbox_pending ON public.outbox USING btree (transport, priority, direct, queued_at, id) WHERE (due_at IS NOT NULL);

CREATE INDEX outbox_pending_replies ON public.outbox USING btree (thread_of, id) WHERE ((due_at IS NOT NULL) AND (thread_of IS NOT NULL));

CREATE INDEX outside_alerts_unread ON public.outside_alerts USING btree (heard_at) WHERE unread;

CREATE INDEX progress_messages_by_age ON public.progress_messages USING btree (created_at);

CREATE INDEX progress_messages_by_thread ON public.progress_messages USING btree (thread_of) WHERE (thread_of IS NOT NULL);

CREATE INDEX progress_messages_changed ON public.progress_messages USING btree (rest_until) WHERE (changed <> rendered);

CREATE INDEX progress_messages_to_refresh ON public.progress_messages USING btree (refresh_at) WHERE (refresh_at IS NOT NULL);

CREATE INDEX progress_runs_by_run ON public.progress_runs USING btree (run_id);

CREATE INDEX releases_by_project ON public.releases USING btree (project, id);

CREATE INDEX releases_to_announce ON public.releases USING btree (id) WHERE (NOT announced);

CREATE INDEX reruns_untold ON public.reruns USING btree (created_at) WHERE (NOT owners_told);

CREATE INDEX runs_by_date ON public.runs USING btree (date, pipeline);

CREATE INDEX runs_by_group ON public.runs USING btree (group_id) WHERE (group_id IS NOT NULL);

CREATE UNIQUE INDEX runs_by_idempotency_key ON public.runs USING btree (pipeline, idempotency_key) WHERE (idempotency_key IS NOT NULL);

CREATE UNIQUE INDEX runs_by_period ON public.runs USING btree (pipeline, partition, slot_key) WHERE (slot_key IS NOT NULL);

CREATE INDEX runs_by_pipeline ON public.runs USING btree (pipeline, id);

CREATE INDEX runs_by_slot ON public.runs USING btree (pipeline, partition, slot) WHERE (slot IS NOT NULL);

CREATE INDEX runs_by_timeout ON public.runs USING btree (timeout_at) WHERE (timeout_at IS NOT NULL);

CREATE INDEX runs_open ON public.runs USING btree (pipeline, partition) WHERE (finished_at IS NULL);

CREATE INDEX runs_parked ON public.runs USING btree (parked_on, priority, COALESCE(slot, ready_at), id) WHERE (parked_on IS NOT NULL);

CREATE INDEX runs_stale ON public.runs USING btree (id) WHERE (stale AND (state = 'succeeded'::text));

CREATE INDEX runs_unsuccessful ON public.runs USING btree (state, id) WHERE (state = ANY (ARRAY['failed'::text, 'cancelled'::text, 'skipped'::text]));

CREATE INDEX subscriptions_to_success ON public.subscriptions USING btree (id) WHERE ('success'::text = ANY (kinds));

CREATE INDEX tasks_by_wake_key ON public.tasks USING btree (wake_on) WHERE (wake_on IS NOT NULL);

CREATE INDEX tasks_due ON public.tasks USING btree (due_at) WHERE (due_at IS NOT NULL);

CREATE INDEX tasks_leased ON public.tasks USING btree (worker) WHERE (worker IS NOT NULL);

CREATE INDEX tasks_offered ON public.tasks USING btree (queue, priority, offered_at) WHERE (offered_at IS NOT NULL);

CREATE INDEX tasks_parked ON public.tasks USING btree (parked_on, priority, ready_at, run_id, (
CASE
    WHEN (name ~~ '%]'::text) THEN length(name)
    ELSE 0
END), name) WHERE (parked_on IS NOT NULL);

CREATE INDEX timetables_due ON public.timetables USING btree (due_at) WHERE (due_at IS NOT NULL);

CREATE INDEX unpruned_runs_by_age ON public.unpruned_runs USING btree (brief, finished_at);

ALTER TABLE ONLY public.approvals
    ADD CONSTRAINT approvals_run_id_task_fkey FOREIGN KEY (run_id, task) REFERENCES public.tasks(run_id, name) ON DELETE CASCADE;

ALTER TABLE ONLY public.boundaries
    ADD CONSTRAINT boundaries_market_id_fkey FOREIGN KEY (market_id) REFERENCES public.markets(id) ON UPDATE CASCADE ON DELETE CASCADE;

ALTER TABLE ONLY public.callbacks
    ADD CONSTRAINT callbacks_run_id_task_fkey FOREIGN KEY (run_id, task) REFERENCES public.tasks(run_id, name) ON DELETE CASCADE;

ALTER TABLE ONLY public.incident_runs
    ADD CONSTRAINT incident_runs_incident_id_fkey FOREIGN KEY (incident_id) REFERENCES public.incidents(id) ON DELETE CASCADE;

ALTER TABLE ONLY public.pipelines
    ADD CONSTRAINT pipelines_version_fkey FOREIGN KEY (version) REFERENCES public.definitions(version);

ALTER TABLE ONLY public.progress_runs
    ADD CONSTRAINT progress_runs_key_fkey FOREIGN KEY (key) REFERENCES public.progress_messages(key) ON DELETE CASCADE;

ALTER TABLE ONLY public.setup_trials
    ADD CONSTRAINT setup_trials_files_fkey FOREIGN KEY (files) REFERENCES public.release_files(digest) ON DELETE CASCADE;

ALTER TABLE ONLY public.task_backups
    ADD CONSTRAINT task_backups_run_id_fkey FOREIGN KEY (run_id) REFERENCES public.run_backups(run_id) ON DELETE CASCADE;
