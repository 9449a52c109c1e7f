import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { postgresProgram } from "../../scripts/servers.ts";
import { HOUR } from "../../src/model/clock.ts";
import { generateTrips } from "../../sandbox/mds/activity.ts";
import { type Cluster, TRIPS_PER_HOUR } from "../cluster.ts";
import type { Evidence, StoredRun } from "../evidence.ts";

/** The children of `shell` tasks that are still alive. Their environment shows that the id is not someone else's now. */
export function orphansOf({ journal }: Cluster): number[] {
  const file = join(journal, "children");
  const pids = existsSync(file) ? readFileSync(file, "utf8").trim().split("\n").map(Number) : [];
  return pids.filter((pid) => {
    try {
      return readFileSync(`/proc/${pid}/environ`, "latin1").includes(journal);
    } catch {
      return false;
    }
  });
}

export function* noOrphans({ cluster }: Evidence): Generator<string> {
  for (const pid of orphansOf(cluster)) yield `process ${pid} outlived its task`;
}

export function* noCrashes({ cluster }: Evidence): Generator<string> {
  for (const { options, crashes } of cluster.members) {
    if (crashes > 0) yield `${options.name} ended by itself ${crashes} times: see ${options.logFile}`;
  }
}

/** By what stands in the sandbox's alert channel. Failures of one pipeline may share a message. */
export async function* everythingIsTold({
  cluster,
  runs,
}: Pick<Evidence, "cluster"> & { runs: Map<number, StoredRun> }): AsyncGenerator<string> {
  const messages = cluster.slack.state.messages.lasting("C0ALERTS").map((message) => JSON.stringify(message));
  const told = (pipeline: string, words: RegExp): boolean =>
    messages.some((text) => new RegExp(`\\b${pipeline}\\b`).test(text) && words.test(text));
  const rows = await cluster.sql.query<{ runId: number }>("select run_id from incident_runs");
  const inIncident = new Set(rows.map(({ runId }) => runId));
  for (const { id, pipeline, state } of runs.values()) {
    if (state === "failed" && !(told(pipeline, /failed|recovered/) && inIncident.has(id))) {
      yield `Slack was not told that ${pipeline} (run ${id}) failed`;
    }
    if (pipeline.startsWith("late") && !told(pipeline, /missed/)) {
      yield `Slack was not told that ${pipeline} (run ${id}) missed its deadline`;
    }
  }
}

export async function* noSecretShows({ cluster }: Evidence): AsyncGenerator<string> {
  const { secrets, servers, slack, members, sentToRedis } = cluster;
  const dump = await execa(postgresProgram("pg_dump"), [servers.databaseUrl], {
    encoding: "buffer",
    maxBuffer: 2e9,
  });
  const places = {
    "the database": Buffer.from(dump.stdout),
    Slack: JSON.stringify(slack.calls),
    ...Object.fromEntries(members.map(({ options }) => [options.logFile, readFileSync(options.logFile)])),
  };
  for (const [name, value] of Object.entries(secrets)) {
    for (const [place, content] of Object.entries(places))
      if (content.includes(value)) yield `${name} is in ${place}`;
    if (sentToRedis.has(name)) yield `${name} was sent to Redis`;
  }
}

/** Each city holds exactly the operator's trips, over hours that were whole before the run began. */
export async function* tripsAreStoredOnce({ cluster, load, cutoff }: Evidence): AsyncGenerator<string> {
  const to = Math.floor(cluster.firstMinute.getTime() / HOUR) * HOUR;
  const from = Math.ceil(cutoff.getTime() / HOUR - 22) * HOUR;
  const hours = Array.from({ length: (to - from) / HOUR }, (_, index) => from + index * HOUR);
  for (const city of load.cities) {
    const expected = hours.flatMap((hour) => generateTrips(city, hour, TRIPS_PER_HOUR)).length;
    const [stored] = await cluster.sql.query<{ count: number }>(
      `select count(*) from mds_trips join markets on markets.id = market_id
       where markets.key = $1 and hour >= $2 and hour < $3`,
      [`acme-${city}`, new Date(from), new Date(to)],
    );
    if (stored!.count !== expected)
      yield `${city} holds ${stored!.count} trips, and the operator has ${expected}`;
  }
}
