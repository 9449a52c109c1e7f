// How long other work waits during a large operation: npm run bench:large -- --help
import { readFileSync } from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Command } from "commander";
import { startServers } from "../scripts/servers.ts";
import { type Arena, inArena } from "./harness/arena.ts";
import { positive, someOf } from "./harness/flags.ts";
import { withClient } from "./harness/postgres.ts";
import { pidsOf } from "./harness/processes.ts";
import { conditionsOf, save } from "./harness/results.ts";
import { startService } from "./harness/service.ts";
import { millisecondsOf } from "./harness/statistics.ts";
import { CASES, type Case } from "./large/cases.ts";
import { PROBE_PIPELINE, probeDuring } from "./large/probe.ts";
import { MAIN, productionEnv } from "./systems/signalbox.ts";

const flags = new Command("npm run bench:large --")
  .description(
    "Another pipeline's starts and hand-offs, in milliseconds, while a large operation is applied.",
  )
  .addOption(someOf("--cases <names>", Object.keys(CASES)))
  .option("--rate <runs>", "runs of the other pipeline each second", positive, 20)
  .option("--heap <MiB>", "the server's largest heap", positive, 512)
  .option("--out <path>", "where to write the figures", "bench/.cache/results/large.json")
  .parse()
  .opts<{ cases: string[]; rate: number; heap: number; out: string }>();

const servers = await startServers();

function peakMiB(folder: string): number {
  const status = readFileSync(`/proc/${pidsOf(MAIN, folder)[0]}/status`, "utf8");
  return Number(/VmHWM:\s+(\d+)/.exec(status)![1]) / 1024;
}

/** On the built `signalbox start`, with every role in one process, and a database that is never analysed. */
async function measure(one: Case, { folder, databaseUrl, redisUrl, marksPath }: Arena): Promise<object> {
  await mkdir(join(folder, "pipelines"));
  await writeFile(join(folder, "pipelines/probe.js"), PROBE_PIPELINE);
  await writeFile(join(folder, "pipelines/large.js"), one.pipelines);
  const env = productionEnv({ databaseUrl, redisUrl });
  const service = await startService([`--max-old-space-size=${flags.heap}`, MAIN, "start"], folder, env);
  const { api } = service;
  return withClient(databaseUrl, async (client) => {
    const stage = { api, client };
    await one.prepare?.(stage);
    await probeDuring(api, marksPath, 100, () => sleep(1500));
    let seconds = 0;
    const waits = await probeDuring(api, marksPath, flags.rate, async () => {
      seconds = (await millisecondsOf(() => one.perform(stage))) / 1000;
      // What it sets off, such as the readers of its changes, counts too.
      await sleep(1000);
    });
    return { seconds, ...waits, peakResidentMiB: peakMiB(folder) };
  }).finally(() => service.stop());
}

try {
  await withClient(servers.databaseUrl, async (client) => {
    await client.query("alter system set autovacuum = off");
    await client.query("select pg_reload_conf()");
  });
  const results: Record<string, object> = {
    conditions: await conditionsOf("bench:large", servers.databaseUrl),
  };
  for (const name of flags.cases) {
    results[name] = await inArena(servers, (arena) => measure(CASES[name]!, arena)).catch((error: Error) => {
      process.exitCode = 1;
      return { failed: error.message };
    });
    console.log(name, results[name]);
  }
  await save(flags.out, results);
} finally {
  await servers.stop();
}
