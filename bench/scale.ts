// Signalbox on a small and on a large installation, and as its work grows: npm run bench:scale -- --help
import { fileURLToPath } from "node:url";
import { Command } from "commander";
import { startServers } from "../scripts/servers.ts";
import type { Verdict } from "./compare/targets.ts";
import { positive, someOf } from "./harness/flags.ts";
import { conditionsOf, save } from "./harness/results.ts";
import { costRatios, growth, moreWorkers } from "./scale/growth.ts";
import { LARGE, type Size, SMALL } from "./scale/project.ts";
import { seededDatabase } from "./scale/seed.ts";
import { growthVerdicts, installationVerdicts, printTimings } from "./scale/summary.ts";
import { INSTALLATION_PARTS, visit, type VisitPlan } from "./scale/visit.ts";

const flags = new Command("npm run bench:scale --")
  .description(
    "The seeded databases are kept in bench/.cache/postgres, and rebuilt when a migration changes. Linux only.",
  )
  .addOption(someOf("--parts <names>", [...INSTALLATION_PARTS, "growth", "workers"]))
  .option(
    "--size <factor>",
    "multiplies the large installation, and the workloads of growth and workers",
    positive,
    1,
  )
  .option("--past-runs <count>", "sets the large installation's history apart from its size", positive)
  .option("--repeats <count>", "samples of each timing", positive, 5)
  .option("--load <runs>", "runs started each second while people's requests are timed", positive, 50)
  .option("--seed-only", "build the databases and stop")
  .option("--out <path>", "where to write the .json", "bench/.cache/results/scale")
  .parse()
  .opts<VisitPlan & { size: number; pastRuns?: number; seedOnly?: true; out: string }>();

const scaled = (name: keyof Size): number => Math.max(SMALL[name], Math.round(LARGE[name] * flags.size));
const largeSize = {
  pipelines: scaled("pipelines"),
  markets: scaled("markets"),
  pastRuns: flags.pastRuns ?? scaled("pastRuns"),
};
const servers = await startServers({ dataDir: fileURLToPath(new URL(".cache/postgres", import.meta.url)) });

async function measureAll(): Promise<void> {
  const results: Record<string, unknown> = {
    conditions: await conditionsOf("bench:scale", servers.databaseUrl),
  };
  const verdicts: Verdict[] = [];
  if (flags.parts.some((part) => INSTALLATION_PARTS.includes(part))) {
    const small = await visit(servers, SMALL, flags);
    const large = await visit(servers, largeSize, flags);
    Object.assign(results, { small, large });
    if (!printTimings(small, large)) process.exitCode = 1;
    console.table({ small: small.midnight, large: large.midnight });
    verdicts.push(...installationVerdicts(large));
    if (small.history && large.history)
      verdicts.push(
        ...growthVerdicts("large against small installation", costRatios(small.history, large.history)),
      );
  }
  if (flags.parts.includes("growth")) {
    const { usual, tenfold } = (results.growth = await growth(servers, flags.size));
    verdicts.push(...growthVerdicts("ten times the size", costRatios(usual.measures, tenfold.measures)));
  }
  if (flags.parts.includes("workers"))
    console.table((results.workers = await moreWorkers(servers, flags.size)));
  if (verdicts.length > 0) console.table(verdicts);
  await save(`${flags.out}.json`, { ...results, verdicts });
}

try {
  if (flags.seedOnly) for (const size of [SMALL, largeSize]) await seededDatabase(servers, size);
  else await measureAll();
} finally {
  await servers.stop();
}
