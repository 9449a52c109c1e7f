// What jobs cost the process that runs them: npm run bench:jobs -- --help
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Command } from "commander";
import { startServers } from "../scripts/servers.ts";
import { AirflowStandIn } from "../test/support/platforms/airflow.ts";
import { inArena } from "./harness/arena.ts";
import { positive } from "./harness/flags.ts";
import { withClient } from "./harness/postgres.ts";
import { usageIn } from "./harness/processes.ts";
import { conditionsOf, save } from "./harness/results.ts";
import { type Service, startService } from "./harness/service.ts";
import { until } from "./harness/until.ts";
import { MAIN, productionEnv } from "./systems/signalbox.ts";

const flags = new Command("npm run bench:jobs --")
  .description("Remote jobs in flight on an Airflow stand-in, and a script with a huge log. Linux only.")
  .option("--jobs <count>", "remote jobs in flight", positive, 5000)
  .option("--hold <seconds>", "how long they are left running", positive, 120)
  .option("--log <megabytes>", "what the script prints", positive, 1000)
  .option("--out <path>", "where to write the figures", "bench/.cache/results/jobs.json")
  .parse()
  .opts<{ jobs: number; hold: number; log: number; out: string }>();

interface Rig {
  service: Service;
  memory(): number;
  count(where: string): Promise<number>;
  /** Starts a run, and resolves with its id. */
  start(pipeline: string): Promise<string>;
  finish(pipeline: string): Promise<string>;
}

const servers = await startServers();
const airflow = await new AirflowStandIn(3).up();

const PIPELINES = [
  {
    name: "remote",
    maxActiveRuns: 100_000,
    tasks: { job: { airflow: { connection: "airflow", dag: "nightly" } } },
  },
  { name: "quiet", tasks: { job: { script: "echo done" } } },
  {
    name: "loud",
    tasks: {
      job: {
        script: `echo head; yes "$(seq 30 | xargs)" | head -c ${flags.log * 1e6}; echo; echo tail`,
        // So that every chunk is searched for a secret too.
        env: { TOKEN: { env: "SIGNALBOX_API_TOKEN" } },
      },
    },
  },
];

/** The built `signalbox start`, with every role in one process and default settings. */
function onSignalbox<Result>(work: (rig: Rig) => Promise<Result>): Promise<Result> {
  return inArena(servers, async ({ folder, databaseUrl, redisUrl }) => {
    await mkdir(join(folder, "pipelines"));
    await writeFile(
      join(folder, "pipelines/jobs.yml"),
      PIPELINES.map((one) => JSON.stringify(one)).join("\n---\n"),
    );
    await writeFile(
      join(folder, "signalbox.yml"),
      JSON.stringify({ connections: { airflow: airflow.connection } }),
    );
    const service = await startService([MAIN, "start"], folder, productionEnv({ databaseUrl, redisUrl }));
    return withClient(databaseUrl, (client) => {
      const rig: Rig = {
        service,
        memory: () => usageIn(folder).pssMiB,
        count: async (where) => (await client.query(`select from ${where}`)).rowCount!,
        start: async (name) =>
          (await service.api<{ id: string }>("POST", `/v1/pipelines/${name}/runs`, {})).id,
        async finish(name) {
          const id = await rig.start(name);
          await until(name, () => rig.count(`runs where id = ${id} and state = 'succeeded'`), 50);
          return id;
        },
      };
      return work(rig);
    }).finally(() => service.stop());
  });
}

async function peakMemory(rig: Rig, during: Promise<unknown>): Promise<number> {
  let peak = rig.memory();
  const timer = setInterval(() => (peak = Math.max(peak, rig.memory())), 250);
  await during.finally(() => clearInterval(timer));
  return peak;
}

async function inFlight(rig: Rig): Promise<object> {
  // One job first, so that the baseline has the code loaded.
  airflow.onStart = (job) => airflow.succeed(job);
  await rig.finish("remote");
  airflow.onStart = () => {};
  await sleep(5000);
  const before = rig.memory();
  async function launch(): Promise<void> {
    for (let count = 0; count < flags.jobs; count++) await rig.start("remote");
    await until("every job to start", () => airflow.jobs.length > flags.jobs, 500);
  }
  const peakStarting = await peakMemory(rig, launch());
  const peakHeld = await peakMemory(rig, sleep(flags.hold * 1000));
  const held = rig.memory();
  const leased: number[] = [];
  for (let sample = 0; sample < 20; sample++)
    leased.push(await sleep(250).then(() => rig.count("tasks where worker is not null")));
  const running = await rig.count("tasks where state = 'running' and handle is not null");
  const began = performance.now();
  await rig.finish("quiet");
  const otherRunMs = performance.now() - began;
  for (const job of airflow.jobs) airflow.succeed(job);
  await until("every run to end", async () => (await rig.count("runs where finished_at is null")) === 0, 500);
  return {
    running,
    beforeMiB: before,
    moreMiB: held - before,
    peakMoreMiB: Math.max(peakStarting, peakHeld) - before,
    meanBeingChecked: leased.reduce((sum, count) => sum + count) / leased.length,
    otherRunMs,
    succeeded: (await rig.count("runs where pipeline = 'remote' and state = 'succeeded'")) - 1,
    mostStartsOfOneKey: Math.max(...airflow.startsByKey().values()),
  };
}

async function hugeLog(rig: Rig): Promise<object> {
  await rig.finish("quiet");
  const before = rig.memory();
  const began = performance.now();
  const finished = rig.finish("loud");
  const peak = await peakMemory(rig, finished);
  const seconds = (performance.now() - began) / 1000;
  const { text } = await rig.service.api<{ text: string }>("GET", `/v1/runs/${await finished}/logs`);
  return {
    printedMB: flags.log,
    seconds,
    beforeMiB: before,
    peakMoreMiB: peak - before,
    keptBytes: Buffer.byteLength(text),
    keptHeadAndTail: text.startsWith("head\n") && text.endsWith("\ntail\n"),
  };
}

try {
  const conditions = await conditionsOf("bench:jobs", servers.databaseUrl);
  const results = { conditions, hugeLog: await onSignalbox(hugeLog), inFlight: await onSignalbox(inFlight) };
  console.log(results);
  await save(flags.out, results);
} finally {
  await airflow.down();
  await servers.stop();
}
