// Signalbox beside its peers, one after another on the same Postgres and Redis: npm run bench -- --help
import { Command } from "commander";
import { startServers } from "../scripts/servers.ts";
import { chartOf } from "./compare/chart.ts";
import { CONTENDERS } from "./compare/contenders.ts";
import { type Measure, measure, MEASURES, type Outcome, type Plan } from "./compare/measure.ts";
import { verdictsOn } from "./compare/targets.ts";
import { WORKLOADS } from "./compare/workloads.ts";
import { positive, someOf } from "./harness/flags.ts";
import { delayCommits } from "./harness/postgres.ts";
import { conditionsOf, save } from "./harness/results.ts";
import { describeSpread } from "./harness/statistics.ts";

const flags = new Command("npm run bench --")
  .description(
    "Peers are installed into bench/.cache on first use; temporal, airflow and python need micromamba. Linux only.",
  )
  .addOption(someOf("--systems <names>", Object.keys(CONTENDERS)))
  .addOption(someOf("--workloads <names>", ["idle", ...Object.keys(WORKLOADS)]))
  .option("--repeats <count>", "samples of each workload", positive, 5)
  .option("--size <factor>", "multiplies the size of each workload", positive, 1)
  .option("--idle-seconds <seconds>", "how long to settle, and then to watch", positive, 20)
  .option("--commit-delay <ms>", "added to each Postgres commit, as on a network disk", positive)
  .option("--out <path>", "where to write the .json and .svg", "bench/.cache/results/peers")
  .parse()
  .opts<Plan & { systems: string[]; commitDelay?: number; out: string }>();

const servers = await startServers();
try {
  if (flags.commitDelay) await delayCommits(servers.databaseUrl, flags.commitDelay);
  const conditions = await conditionsOf("bench", servers.databaseUrl);
  const outcomes: Record<string, Outcome> = {};
  const leftOut: Record<string, string> = {};
  for (const name of flags.systems) {
    const contender = CONTENDERS[name]!;
    console.log(contender.label);
    try {
      if (flags.commitDelay && contender.ownStorage)
        leftOut[name] = "its commits are not in Postgres, so cannot be delayed";
      else outcomes[name] = await measure(contender, flags, servers);
    } catch (error) {
      leftOut[name] = String(error);
      process.exitCode = 1;
    }
    if (leftOut[name]) console.log(`  Left out: ${leftOut[name]}`);
    for (const [key, spread] of Object.entries(outcomes[name]?.measures ?? {}))
      console.log(`  ${key.padEnd(7)}${describeSpread(spread)} ${MEASURES[key as Measure].unit}`);
  }
  const verdicts = verdictsOn(outcomes);
  if (verdicts.length > 0) console.table(verdicts);
  await save(`${flags.out}.json`, { conditions, outcomes, leftOut, verdicts });
  await save(`${flags.out}.svg`, chartOf(Object.values(outcomes), conditions));
} finally {
  await servers.stop();
}
