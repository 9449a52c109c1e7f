import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Command, InvalidArgumentError, Option } from "commander";
import { execa } from "execa";
import { postgresProgram } from "../scripts/servers.ts";
import { SECOND } from "../src/model/clock.ts";
import { buildProduct, type Safeguard, SAFEGUARDS } from "./build.ts";
import { orphansOf } from "./checks/outside.ts";
import { startCluster } from "./cluster.ts";
import { tryLimits } from "./limits/try-limits.ts";
import { measureResumes, RESUME_CONCURRENCY } from "./resume.ts";
import { runSoak } from "./soak.ts";
import { runStorm } from "./storm.ts";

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
    new Option("--short", "3,000 tasks and 25 faults, for CI").implies({ tasks: 3000, faults: 25, gap: 900 }),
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
      "--without <safeguard>",
      "cut it out of the build; succeeds only if the checker then fails",
    ).choices(Object.keys(SAFEGUARDS)),
  )
  .parse()
  .opts<
    Record<"seed" | "tasks" | "faults" | "gap" | "lease", number> & {
      limits?: true;
      soak?: number;
      resume?: number;
      without?: Safeguard;
    }
  >();

// Exiting is what ends the processes and servers.
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(130));

const { seed, tasks, soak, resume, without } = options;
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
console.log(
  `The cluster is up${without ? `, without its ${without}` : ""}. Its logs and journal are in ${dir}.`,
);

const violations = await (resume
  ? measureResumes(cluster, seed, resume)
  : soak
    ? runSoak(cluster, seed, soak, tasks)
    : runStorm(cluster, options));
const passed = without ? violations > 0 : violations === 0;
if (without) console.log(passed ? "The checker noticed." : "The checker did NOT notice.");
if (!passed) {
  await execa(postgresProgram("pg_dump"), ["--file", join(dir, "database.sql"), cluster.servers.databaseUrl]);
  console.log(`The logs, the journal, the faults and a dump are kept in ${dir}.`);
}
for (const pid of orphansOf(cluster)) process.kill(pid, "SIGKILL");
await cluster.stop();
if (passed) await rm(dir, { recursive: true });
process.exit(passed ? 0 : 1);
