import { Command } from "commander";
import { startServers } from "../scripts/servers.ts";
import { type Churn, churn } from "./deploys/churn.ts";
import { type Installation, withInstallation } from "./deploys/installation.ts";
import { timeToFirstTask } from "./deploys/timing.ts";
import { type Arena, inArena } from "./harness/arena.ts";
import { positive, someOf } from "./harness/flags.ts";
import { conditionsOf, save } from "./harness/results.ts";
import { describeSpread, figure } from "./harness/statistics.ts";

const flags = new Command("npm run bench:deploys --")
  .description(
    "Times a large deploy, and checks many deploys under load. Exits with 1 if the check finds anything.",
  )
  .addOption(someOf("--parts <names>", ["timing", "churn"]))
  .option("--samples <count>", "how many deploys are timed, after the first", positive, 7)
  .option("--deploys <count>", "how many are made under load", positive, 200)
  .option("--load <rate>", "how many runs are triggered each second meanwhile", positive, 4)
  .option("--seed <number>", "picks their order, and which are broken", positive, 1)
  .option("--out <path>", "where to write the figures", "bench/.cache/results/deploys.json")
  .parse()
  .opts<{ parts: string[]; samples: number; deploys: number; load: number; seed: number; out: string }>();

const servers = await startServers();
async function part<T>(
  name: string,
  work: (arena: Arena, installation: Installation) => Promise<T>,
): Promise<T | undefined> {
  if (!flags.parts.includes(name)) return undefined;
  return inArena(servers, (arena) => withInstallation(arena, (installation) => work(arena, installation)));
}

function report({ deploys, work, findings }: Churn): void {
  console.log(deploys, work);
  console.log(
    findings.join("\n") || "No run was lost, doubled or run with mixed files, and nothing restarted.",
  );
  if (findings.length > 0) process.exitCode = 1;
}

try {
  const conditions = await conditionsOf("bench:deploys", servers.databaseUrl);
  const timing = await part("timing", (arena, installation) =>
    timeToFirstTask(arena, installation, flags.samples),
  );
  if (timing)
    console.log(
      `From deploy to the first task: ${describeSpread(timing.laterDeploysMs)} ms, and ${figure(timing.firstDeployMs)} ms for the project's first.`,
    );
  const churned = await part("churn", (arena, installation) =>
    churn(arena, installation, { count: flags.deploys, seed: flags.seed, rate: flags.load }),
  );
  if (churned) report(churned);
  await save(flags.out, { conditions, timing, churn: churned });
} finally {
  await servers.stop();
}
