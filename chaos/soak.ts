import { readFile } from "node:fs/promises";
import { Redis } from "ioredis";
import { MINUTE, SECOND } from "../src/model/clock.ts";
import type { Cluster } from "./cluster.ts";
import { WEIGHTS } from "./faults.ts";
import { runStorm } from "./storm.ts";

type Sample = Record<string, number>;

const FAULT_EVERY = 30 * SECOND;
const SAMPLE_EVERY = 5 * SECOND;
/** Growth within this share, or within `SLACK` in the measure's own unit, counts as flat. */
const TOLERANCE = 0.1;
const SLACK = 10;
const RESETS = /killed|rolling restart|Redis (emptied|restarted|failed over)/;

async function sample({ members, sql }: Cluster, redis: Redis): Promise<Sample> {
  const taken: Sample = {};
  for (const { options, replica } of members) {
    const status = await readFile(`/proc/${replica.pid}/status`, "latin1");
    taken[`${options.name} MiB`] = Number(/VmRSS:\s*(\d+)/.exec(status)![1]) / 1024;
  }
  const text = "select count(*) from pg_stat_activity where application_name = 'signalbox'";
  taken["Postgres connections"] = (await sql.query<{ count: number }>(text))[0]!.count;
  taken["Redis connections"] = Number(/connected_clients:(\d+)/.exec(await redis.info("clients"))![1]);
  taken["Redis keys"] = await redis.dbsize();
  return taken;
}

function median(values: number[]): number {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)]!;
}

/** A steady load with no fault that would reset a process or Redis, and so hide a leak. */
export async function runSoak(
  cluster: Cluster,
  seed: number,
  minutes: number,
  tasks: number,
): Promise<number> {
  const redis = new Redis((await cluster.redis.link()).url).on("error", () => {});
  const samples: Sample[] = [];
  const take = (): void =>
    void sample(cluster, redis).then(
      (taken) => samples.push(taken),
      () => {},
    );
  const sampling = setInterval(take, SAMPLE_EVERY);
  const weights = Object.fromEntries(Object.entries(WEIGHTS).filter(([name]) => !RESETS.test(name)));
  const storm = { seed, tasks, faults: (minutes * MINUTE) / FAULT_EVERY, gap: FAULT_EVERY, weights };
  const { violations } = await runStorm(cluster, storm, () => clearInterval(sampling));
  redis.disconnect();

  const size = Math.floor(samples.length / 4);
  const quarters = [0, 1, 2, 3].map((index) => samples.slice(index * size, (index + 1) * size));
  console.log("Medians by quarter. The first is the warm-up; the last is held against the second.");
  const growing = Object.keys(samples[0]!).filter((name) => {
    const medians = quarters.map((quarter) => median(quarter.map((taken) => taken[name]!)));
    const grows = medians[3]! - medians[1]! > Math.max(SLACK, medians[1]! * TOLERANCE);
    const figures = medians.map((value) => value.toFixed(0).padStart(6)).join("");
    console.log(`  ${grows ? "GROWS" : "flat "}  ${name.padEnd(22)}${figures}`);
    return grows;
  });
  return violations + growing.length;
}
