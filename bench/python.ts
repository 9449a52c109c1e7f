// Task to task with Django and pandas imported, in Signalbox and in tuned Airflow: npm run bench:python -- --help
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Command } from "commander";
import { djangoPython } from "../scripts/platforms/django.ts";
import { startServers } from "../scripts/servers.ts";
import { WORKLOADS } from "./compare/workloads.ts";
import { inArena } from "./harness/arena.ts";
import { positive, someOf } from "./harness/flags.ts";
import { conditionsOf, save } from "./harness/results.ts";
import { describeSpread, figure, repeat, type Spread } from "./harness/statistics.ts";
import { airflow } from "./systems/airflow.ts";
import { signalbox } from "./systems/signalbox.ts";

// The slower a system, the shorter its chain, so that the whole command is quick.
const SYSTEMS = {
  signalbox: { start: signalbox("python"), preloaded: true, chain: 100 },
  "signalbox-cold": { start: signalbox("python"), preloaded: false, chain: 4 },
  airflow: { start: airflow, preloaded: false, chain: 5 },
  "airflow-preloaded": { start: airflow, preloaded: true, chain: 10 },
};
type Name = keyof typeof SYSTEMS;

const LIBRARIES = `import django
import pandas
from django.conf import settings

settings.configure(INSTALLED_APPS=["django.contrib.auth", "django.contrib.contenttypes"])
django.setup()
`;

const flags = new Command("npm run bench:python --")
  .description("Milliseconds from one task to the next, when each needs Django and pandas. Needs micromamba.")
  .addOption(someOf("--systems <names>", Object.keys(SYSTEMS)))
  .option("--repeats <count>", "samples of each system, after one to warm up", positive, 3)
  .option("--out <path>", "where to write the figures", "bench/.cache/results/python.json")
  .parse()
  .opts<{ systems: Name[]; repeats: number; out: string }>();

const { interpreter, packages } = await djangoPython();
const servers = await startServers();

function measure({ start, preloaded, chain }: (typeof SYSTEMS)[Name]): Promise<Spread> {
  return inArena(servers, async (arena) => {
    await writeFile(join(arena.folder, "libraries.py"), LIBRARIES);
    const system = await start({
      ...arena,
      pipelines: { chain: Array<number>(chain).fill(1) },
      python: { interpreter, path: [arena.folder, packages], module: "libraries", preloaded },
    });
    const sample = (): Promise<number> =>
      WORKLOADS.chain({ system, marks: arena.marks, sizes: { chain, fan: 0, burst: 0 } });
    try {
      await sample();
      return await repeat(flags.repeats, sample);
    } finally {
      await system.stop();
    }
  });
}

try {
  const conditions = await conditionsOf("bench:python", servers.databaseUrl);
  const milliseconds: Partial<Record<Name, Spread>> = {};
  for (const name of flags.systems) {
    const spread = (milliseconds[name] = await measure(SYSTEMS[name]));
    const ratio = spread.median / (milliseconds.signalbox?.median ?? NaN);
    const beside = name !== "signalbox" && ratio ? `, ${figure(ratio)} times signalbox's` : "";
    console.log(`${name.padEnd(18)}${describeSpread(spread)} ms a task${beside}`);
  }
  await save(flags.out, { conditions, milliseconds });
} finally {
  await servers.stop();
}
