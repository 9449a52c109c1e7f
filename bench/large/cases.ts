import { setTimeout as sleep } from "node:timers/promises";
import type pg from "pg";
import type { Api } from "../harness/http.ts";
import { until } from "../harness/until.ts";

interface Stage {
  api: Api;
  client: pg.Client;
}

export interface Case {
  /** A file of definitions. */
  pipelines: string;
  /** Not timed. */
  prepare?: (stage: Stage) => Promise<unknown>;
  /** Ends when every run of the operation is stored and waits its turn. Throws if any is missing. */
  perform: (stage: Stage) => Promise<unknown>;
}

const daysAgo = (days: number): string => new Date(Date.now() - days * 86_400_000).toISOString().slice(0, 10);

const define = (settings: object[]): string => `import { pipeline } from "signalbox";
export default ${JSON.stringify(settings)}.map((settings) => pipeline(settings, ({ task }) => void task("work", () => {})));`;

const HOURLY_AND_DAILY = define([
  { name: "hourly", schedule: "0 * * * *" },
  { name: "daily", schedule: "0 2 * * *", after: ["hourly"] },
]);

async function expectRuns({ client }: Stage, condition: string, count: number): Promise<void> {
  const { rows } = await client.query<{ count: string }>(`select count(*) from runs where ${condition}`);
  if (Number(rows[0]!.count) !== count) throw new Error(`${rows[0]!.count} runs, not ${count}: ${condition}`);
}

/** A preview, and then the backfill that it showed. */
async function backfill(stage: Stage, days: number, generation = 1): Promise<void> {
  const ask = (more: object): Promise<{ preview: string }> =>
    stage.api("POST", "/v1/pipelines/hourly/backfill", {
      from: daysAgo(days + 2),
      to: daysAgo(3),
      downstream: true,
      ...more,
    });
  await ask({ preview: (await ask({ dryRun: true })).preview });
  const opened = `origin = 'backfill' and state <> 'scheduled' and generation = ${generation}`;
  await expectRuns(stage, opened, days * 25);
}

/** Leaves the runs of a backfill as if they had run, which would take minutes. */
async function finishedBackfill(stage: Stage, days: number): Promise<void> {
  await stage.api("POST", "/v1/pauses", { kind: "pipeline", target: "hourly", why: "Seeding" });
  await backfill(stage, days);
  await stage.client.query(`begin;
    update runs set state = 'succeeded', parked_on = null, awaits = null, reason = null, started_at = now(),
      finished_at = now(), succeeded_at = now() where origin = 'backfill';
    insert into tasks (run_id, name, state, attempts, turn, started_at, finished_at)
      select id, 'work', 'succeeded', 1, 1, now(), now() from runs where origin = 'backfill';
    update edges set read_generation = 1 where parent_id is not null;
    delete from limits; commit`);
  await stage.api("POST", "/v1/pauses/resume", { kind: "pipeline", target: "hourly" });
}

/** Moves the schedules' starts and cursors back, as if Signalbox had been away for that long. */
function catchUp(pipelines: number, schedule: string, minutes: number): Case {
  const slots = 288_000;
  const since = `date_bin('5 min', now(), '2000-01-01') - interval '${minutes} min'`;
  const settings = { schedule, catchup: "all", priority: "low" };
  return {
    pipelines: define(Array.from({ length: pipelines }, (_, n) => ({ name: `behind-${n}`, ...settings }))),
    async perform(stage) {
      const { rows } = await stage.client.query<{ since: Date }>(`select ${since} as since`);
      await stage.client.query(
        `with moved as (update timetables set start = $1, due_at = $1 where pipeline like 'behind-%')
         update catalog set current_revision = nextval('catalog_revisions')`,
        [rows[0]!.since],
      );
      const end = new Date(+rows[0]!.since + minutes * 60_000);
      const behind = "select from timetables where due_at < $1 limit 1";
      await until("the catch-up", async () => (await stage.client.query(behind, [end])).rowCount === 0, 250);
      const opened = `pipeline like 'behind-%' and state <> 'scheduled' and slot < '${end.toISOString()}'`;
      await expectRuns(stage, opened, slots);
    },
  };
}

export const CASES: Record<string, Case> = {
  quiet: { pipelines: HOURLY_AND_DAILY, perform: () => sleep(4000) },
  "18-months": { pipelines: HOURLY_AND_DAILY, perform: (stage) => backfill(stage, 548) },
  backfill: { pipelines: HOURLY_AND_DAILY, perform: (stage) => backfill(stage, 800) },
  rerun: {
    pipelines: HOURLY_AND_DAILY,
    prepare: (stage) => finishedBackfill(stage, 800),
    perform: (stage) => backfill(stage, 800, 2),
  },
  "catch-up": catchUp(1, "* * * * *", 288_000),
  "catch-up-wide": catchUp(1000, "*/5 * * * *", 1440),
};
