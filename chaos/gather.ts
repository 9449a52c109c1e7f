import { readFileSync } from "node:fs";
import { execa } from "execa";
import { generateTrips } from "../sandbox/mds/activity.ts";
import { postgresProgram } from "../scripts/servers.ts";
import { HOUR } from "../src/model/clock.ts";
import { type Cluster, TRIPS_PER_HOUR } from "./cluster.ts";
import {
  type Evidence,
  indexed,
  readJournal,
  type StoredRun,
  type StoredTask,
  type Told,
} from "./evidence.ts";
import { orphansOf } from "./orphans.ts";
import { moment } from "./project/journal.ts";

/** Over hours that were whole before the run began. */
async function tripsOf({ firstMinute, sql }: Cluster, city: string, cutoff: Date) {
  const to = Math.floor(firstMinute.getTime() / HOUR) * HOUR;
  const from = Math.ceil(cutoff.getTime() / HOUR - 22) * HOUR;
  const hours = Array.from({ length: (to - from) / HOUR }, (_, index) => from + index * HOUR);
  const [stored] = await sql.query<{ count: number }>(
    `select count(*) from mds_trips join markets on markets.id = market_id
     where markets.key = $1 and hour >= $2 and hour < $3`,
    [`acme-${city}`, new Date(from), new Date(to)],
  );
  const expected = hours.flatMap((hour) => generateTrips(city, hour, TRIPS_PER_HOUR)).length;
  return { city, stored: stored!.count, expected };
}

async function placesOf({ postgres, slack, members, secrets, sentToRedis }: Cluster) {
  const dump = await execa(postgresProgram("pg_dump"), [postgres.url], {
    encoding: "buffer",
    maxBuffer: 2e9,
  });
  return {
    "the database": Buffer.from(dump.stdout),
    Slack: JSON.stringify(slack.calls),
    "the traffic to Redis": [...sentToRedis].map((name) => secrets[name]).join(" "),
    ...Object.fromEntries(members.map(({ options }) => [options.logFile, readFileSync(options.logFile)])),
  };
}

export async function gatherTold({ sql, slack }: Cluster): Promise<Told> {
  const runs = await sql.query<StoredRun>(
    "select id, pipeline, partition, slot, state, generation, reason from runs",
  );
  const incidents = await sql.query<{ runId: number }>("select run_id from incident_runs");
  return {
    runs: new Map(runs.map((run) => [run.id, run])),
    inIncident: new Set(incidents.map(({ runId }) => runId)),
    alerts: slack.state.messages.lasting("C0ALERTS").map((message) => JSON.stringify(message)),
  };
}

/** Call it once the cluster is at rest. */
export async function gatherEvidence(
  cluster: Cluster,
  seen: Pick<Evidence, "load" | "faults" | "lockHolds" | "cutoff">,
  cities: string[],
): Promise<Evidence> {
  const { sql, members, secrets, firstDay, firstMinute, platform } = cluster;
  const restedAt = moment();
  const told = await gatherTold(cluster);
  const tasks = await sql.query<StoredTask & { runId: number; name: string }>(
    "select run_id, name, state, attempts, started_at, output, error from tasks",
  );
  return {
    ...seen,
    ...told,
    secrets,
    firstDay,
    firstMinute,
    restedAt,
    epoch: Date.now() - moment(),
    tasks: new Map(tasks.map((task) => [`${task.runId} ${task.name}`, task])),
    failures: await sql.query(
      "select run_id, task, attempt, error from failed_attempts where kind <> 'lost'",
    ),
    jobs: [...platform.jobs.values()],
    trips: await Promise.all(cities.map((city) => tripsOf(cluster, city, seen.cutoff))),
    orphans: orphansOf(cluster),
    badEnds: members.flatMap(({ options, badEnds }) => badEnds.map((how) => `${options.name} ${how}`)),
    places: await placesOf(cluster),
    ...indexed(readJournal(cluster.journal)),
  };
}
