import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Command, InvalidArgumentError, Option } from "commander";
import { execa } from "execa";
import { postgresProgram } from "../scripts/servers.ts";
import { SECOND } from "../src/model/clock.ts";
import { buildProduct } from "./build.ts";
import { startCluster } from "./cluster.ts";
import type { FaultName } from "./faults.ts";
import { tryForgeries } from "./forgeries.ts";
import { tryLimits } from "./limits/try-limits.ts";
import { orphansOf } from "./orphans.ts";
import { measureResumes, RESUME_CONCURRENCY } from "./resume.ts";
import { type Safeguard, SAFEGUARDS } from "./safeguards.ts";
import { runSoak } from "./soak.ts";
import { runStorm } from "./storm.ts";
import { holdsWithin } from "./until.ts";

function whole(text: string): number {
  if (/^[1-9]\d*$/.test(text)) return Number(text);
  throw new InvalidArgumentError("It must be a whole number from 1.");
}

const options = new Command("npm run chaos --")
  .description(
    "Runs three schedulers and three workers under faults, and checks every guarantee. Linux only.",
  )
  .option("--seed <number>", "decides the load and the order of faults", whole, 1)
  .option("--tasks <count>", "at least this many tasks", whole, 100_000)
  .option("--faults <count>", "at least this many faults", whole, 200)
  .option("--gap <ms>", "the average time between faults", whole, 1100)
  .option("--lease <seconds>", "SIGNALBOX_LEASE", whole, 6)
  .addOption(
    new Option("--short", "3,000 tasks, each kind of fault, and then forged evidence for each check").implies(
      { tasks: 3000, faults: 32, gap: 900 },
    ),
  )
  .option(
    "--soak <minutes>",
    "spread the tasks over this time, and watch memory, connections and keys",
    whole,
  )
  .option("--limits", "try each stated limit, under a cap on memory and time")
  .option("--resume <rounds>", "measure how soon work resumes after each fault alone", whole)
  .addOption(
    new Option(
      "--without <safeguards...>",
      "cut them out of the build; succeeds only if the checker notices each",
    )
      .choices(Object.keys(SAFEGUARDS))
      .implies({ tasks: 1000, gap: 2000 }),
  )
  .parse()
  .opts<
    Record<"seed" | "tasks" | "faults" | "gap" | "lease", number> & {
      limits?: true;
      soak?: number;
      resume?: number;
      short?: true;
      without?: Safeguard[];
    }
  >();

// Exiting is what ends the processes and servers.
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(130));

const { seed, tasks, soak, resume, without = [] } = options;
const dir = await mkdtemp(join(tmpdir(), "signalbox-chaos-"));
const main = await buildProduct(dir, without);
if (options.limits) {
  const failures = await tryLimits(dir, main).finally(() => rm(dir, { recursive: true }));
  process.exit(failures === 0 ? 0 : 1);
}
const cluster = await startCluster({
  dir,
  main,
  lease: options.lease * SECOND,
  concurrency: resume && RESUME_CONCURRENCY,
});
console.log(`The cluster is up. Its logs and journal are in ${dir}.`);

/** Does only the faults that the safeguards are there for. */
async function noticesCuts(): Promise<boolean> {
  const counts: Record<string, number> = Object.assign(
    {},
    ...without.map((name) => SAFEGUARDS[name].against),
  );
  const only = Object.entries(counts).flatMap(([name, count]) => Array(count).fill(name) as FaultName[]);
  const { broken } = await runStorm(cluster, { ...options, faults: Math.max(only.length, 8), only });
  const unnoticed = without.filter((name) => {
    const missed = SAFEGUARDS[name].upholds.filter((guarantee) => !broken.includes(guarantee));
    console.log(
      `Without ${name}: ${missed.length > 0 ? `the checker MISSED "${missed.join('", "')}"` : "noticed"}.`,
    );
    return missed.length > 0;
  });
  return unnoticed.length === 0;
}

async function passes(): Promise<boolean> {
  if (without.length > 0) return noticesCuts();
  if (resume) return (await measureResumes(cluster, seed, resume)) === 0;
  if (soak) return (await runSoak(cluster, seed, soak, tasks)) === 0;
  const { violations, evidence } = await runStorm(cluster, options);
  return violations === 0 && (!options.short || tryForgeries(evidence));
}

const passed = await passes();
if (!passed) {
  await execa(postgresProgram("pg_dump"), ["--file", join(dir, "database.sql"), cluster.postgres.url]);
  console.log(`The logs, the journal, the faults and a dump are kept in ${dir}.`);
}
await cluster.stop();
// Only a build without a safeguard leaves any. The others' guardians are at work meanwhile.
await holdsWithin(2 * SECOND, () => orphansOf(cluster).length === 0);
for (const pid of orphansOf(cluster)) process.kill(pid, "SIGKILL");
if (passed) await rm(dir, { recursive: true });
process.exit(passed ? 0 : 1);
