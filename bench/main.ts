// Signalbox beside its peers, one at a time and in alternating order: npm run bench -- --help
import { Command } from "commander";
import { type Servers, startServers } from "../scripts/servers.ts";
import { chartOf } from "./compare/chart.ts";
import { CONTENDERS } from "./compare/contenders.ts";
import { type Measure, measure, MEASURES, type Outcome, type Plan, pooled } from "./compare/measure.ts";
import { bestPeers, verdictsOn } from "./compare/targets.ts";
import { WORKLOADS } from "./compare/workloads.ts";
import { positive, someOf } from "./harness/flags.ts";
import { enterLoopbackOnly } from "./harness/network.ts";
import { delayCommits } from "./harness/postgres.ts";
import { conditionsOf, save } from "./harness/results.ts";
import { describeSpread } from "./harness/statistics.ts";

interface Flags extends Plan {
  systems: string[];
  sustain: string[];
  rounds: number;
  commitDelay?: number;
  installOnly?: true;
  out: string;
}

const SUSTAINED = ["signalbox", "restate", "dbos", "temporal"];

const flags = new Command("npm run bench --")
  .description(
    "Peers are installed into bench/.cache on first use; temporal, airflow and python need micromamba. " +
      "With Restate, the run moves into a network namespace that has only loopback, which needs unshare and ip. Linux only.",
  )
  .addOption(someOf("--systems <names>", Object.keys(CONTENDERS)))
  .addOption(someOf("--workloads <names>", ["idle", ...Object.keys(WORKLOADS), "sustained"]))
  .addOption(
    someOf("--sustain <names>", [...SUSTAINED, "restate-no-history", "restate-steps", "dbos-steps"]).default(
      SUSTAINED,
      SUSTAINED.join(),
    ),
  )
  .option("--rounds <count>", "passes over the systems, each in the reverse order of the last", positive, 2)
  .option("--repeats <count>", "samples of each workload in each round", positive, 3)
  .option("--size <factor>", "multiplies the size of each workload", positive, 1)
  .option("--idle-seconds <seconds>", "how long to settle, and then to watch", positive, 10)
  .option("--sustained-seconds <seconds>", "how long the sustained workload lasts", positive, 60)
  .option("--commit-delay <ms>", "added to each Postgres commit, as on a network disk", positive)
  .option("--install-only", "install the systems and stop")
  .option("--out <path>", "where to write the .json and .svg", "bench/.cache/results/peers")
  .parse()
  .opts<Flags>();

/** New ones each time, since a server keeps the memory that an earlier system made it take. */
async function withServers<T>(work: (servers: Servers) => Promise<T>): Promise<T> {
  const servers = await startServers();
  try {
    if (flags.commitDelay) await delayCommits(servers.databaseUrl, flags.commitDelay);
    return await work(servers);
  } finally {
    await servers.stop();
  }
}

/** The long workloads run once: idle in the first round, and sustained in the last. */
function workloadsOf(name: string, round: number): Plan["workloads"] {
  return flags.workloads.filter((workload) => {
    if (workload === "idle") return round === 1 && CONTENDERS[name]!.idles;
    return workload !== "sustained" || (round + 1 > flags.rounds && flags.sustain.includes(name));
  });
}

function print({ measures }: Outcome): void {
  for (const [key, spread] of Object.entries(measures))
    console.log(`  ${key.padEnd(11)}${describeSpread(spread)} ${MEASURES[key as Measure].unit}`);
}

const leftOut: Record<string, string> = {};

async function attempt(name: string, work: () => Promise<unknown>): Promise<void> {
  if (leftOut[name]) return;
  try {
    await work();
  } catch (error) {
    leftOut[name] = String(error);
    console.error(`${name} failed: ${leftOut[name]}`);
    process.exitCode = 1;
  }
}

for (const name of flags.systems) {
  if (flags.commitDelay && !CONTENDERS[name]!.stores.includes("postgres"))
    leftOut[name] = "its commits are not in Postgres, so cannot be delayed";
  else await CONTENDERS[name]!.install?.();
}
if (flags.installOnly) process.exit();
if (flags.systems.some((name) => CONTENDERS[name]!.callsOut && !leftOut[name])) await enterLoopbackOnly();

const conditions = await withServers(({ databaseUrl }) => conditionsOf("bench", databaseUrl));
const outcomes: Record<string, Outcome> = {};
for (let round = 1; round <= flags.rounds; round++) {
  for (const name of round % 2 === 1 ? flags.systems : flags.systems.toReversed()) {
    const [contender, workloads] = [CONTENDERS[name]!, workloadsOf(name, round)];
    if (workloads.length === 0) continue;
    await attempt(name, async () => {
      console.log(`${contender.label}, round ${round}, at ${Math.round(process.uptime())} s`);
      const outcome = await withServers((servers) => measure(contender, { ...flags, workloads }, servers));
      print(outcome);
      outcomes[name] = pooled(outcomes[name], outcome);
    });
  }
}

console.log("\nAll rounds together");
for (const outcome of Object.values(outcomes)) {
  console.log(outcome.label);
  print(outcome);
}
const [best, verdicts] = [bestPeers(outcomes), verdictsOn(outcomes)];
if (verdicts.length > 0) for (const table of [best, verdicts]) console.table(table);
for (const [name, reason] of Object.entries(leftOut))
  console.log(`${name} is missing from ${outcomes[name] ? "some rounds" : "these figures"}: ${reason}`);
await save(`${flags.out}.json`, { conditions, outcomes, leftOut, best, verdicts });
await save(`${flags.out}.svg`, chartOf(Object.values(outcomes), conditions));
