// Many processes against one, with a Postgres that is some way off: npm run bench:machines -- --help
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { Command } from "commander";
import { freePort, startDaemon } from "../scripts/platforms/daemon.ts";
import { startServers } from "../scripts/servers.ts";
import { sustain } from "./compare/sustained.ts";
import { DIAMOND } from "./compare/workloads.ts";
import { type Arena, inArena } from "./harness/arena.ts";
import { positive } from "./harness/flags.ts";
import { delayCommits, withClient } from "./harness/postgres.ts";
import { conditionsOf, save } from "./harness/results.ts";
import { type Service, startService } from "./harness/service.ts";
import { millisecondsOf, repeat, spreadOf } from "./harness/statistics.ts";
import { until } from "./harness/until.ts";
import { MAIN, productionEnv, runsEnded, writePipelines } from "./systems/signalbox.ts";
import { startingEach, taskCount } from "./systems/system.ts";

const flags = new Command("npm run bench:machines --")
  .description("Hand-offs under a light load, and sustained throughput, on one process and on several.")
  .option("--processes <count>", "the several", positive, 6)
  .option("--link <ms>", "added on the way to Postgres", positive, 1)
  .option("--commit-delay <ms>", "added to each commit", positive, 2)
  .option("--load <tasks>", "the light load, in tasks a second", positive, 200)
  .option("--open <runs>", "runs kept open for throughput", positive, 100)
  .option("--seconds <count>", "the length of each measure", positive, 20)
  .option("--out <path>", "where to write the figures", "bench/.cache/results/machines.json")
  .parse()
  .opts<
    Record<"processes" | "link" | "commitDelay" | "load" | "open" | "seconds", number> & { out: string }
  >();

const CHAIN = 20;
const PIPELINES = { chain: Array<number>(CHAIN).fill(1), burst: DIAMOND, upstream: [1], downstream: [1] };
type StartRun = (pipeline: string) => Promise<string>;

/** Each request goes to the next process, as behind a load balancer. */
function inTurn(services: Service[]): StartRun {
  let next = 0;
  return async (pipeline) => {
    const { api } = services[next++ % services.length]!;
    return String((await api<{ id: string }>("POST", `/v1/pipelines/${pipeline}/runs`, {})).id);
  };
}

/** From one task of a chain to the next, and from one pipeline to the next, while other runs start at a steady rate. */
async function handOffs(services: Service[], { marks, databaseUrl }: Arena): Promise<object> {
  const [load, probe] = [inTurn(services), inTurn(services)];
  const loading: Promise<string>[] = [];
  const timer = setInterval(() => loading.push(load("burst")), (1000 * taskCount(DIAMOND)) / flags.load);
  const times = new Map<string, number[]>();
  async function timesOf(run: string, tasks: number): Promise<number[]> {
    await until(`run ${run}`, () => {
      for (const mark of marks.added()) times.set(mark.run, [...(times.get(mark.run) ?? []), mark.time]);
      return times.get(run)?.length === tasks;
    });
    return times.get(run)!;
  }
  const [hops, crosses]: [number[], number[]] = [[], []];
  await withClient(databaseUrl, async (client) => {
    for (const end = performance.now() + flags.seconds * 1000; performance.now() < end;) {
      const chain = await timesOf(await probe("chain"), CHAIN);
      hops.push(...chain.slice(1).map((time, index) => time - chain[index]!));
      const parent = await probe("upstream");
      const [ended] = await timesOf(parent, 1);
      const child = "select child_id as id from edges where parent_id = $1";
      await until("the dependant", async () => (await client.query(child, [parent])).rowCount);
      const { rows } = await client.query<{ id: string }>(child, [parent]);
      crosses.push((await timesOf(rows[0]!.id, 1))[0]! - ended!);
      // One more, so that the chains visit every process whatever their number.
      await probe("upstream");
    }
  }).finally(() => clearInterval(timer));
  await Promise.all(loading);
  await runsEnded(databaseUrl, Object.keys(PIPELINES));
  const { median, p99 } = spreadOf(hops);
  const mean = hops.reduce((sum, hop) => sum + hop) / hops.length;
  return { handOffMs: median, handOffMeanMs: mean, handOffP99Ms: p99, crossMs: spreadOf(crosses).median };
}

async function measure(arena: Arena, processes: number): Promise<object> {
  const { folder, marks, databaseUrl, redisUrl } = arena;
  await writePipelines("function", { ...arena, pipelines: PIPELINES });
  await writeFile(join(folder, "signalbox.yml"), "{}\n");
  const far = new URL(databaseUrl);
  far.port = String(await freePort());
  const program = fileURLToPath(new URL("harness/slow-link.ts", import.meta.url));
  const ports = [far.port, new URL(databaseUrl).port, String(flags.link)];
  const link = startDaemon(
    [process.execPath, "--import", import.meta.resolve("tsx"), program, ...ports],
    folder,
    {},
  );
  const services: Service[] = [];
  try {
    await link.until(() => withClient(far.href, async () => true).catch(() => false));
    const roundTrips = await withClient(far.href, (client) =>
      repeat(200, () => millisecondsOf(() => client.query(""))),
    );
    const env = productionEnv({ databaseUrl: far.href, redisUrl });
    while (services.length < processes) services.push(await startService([MAIN, "start"], folder, env));
    const system = {
      ...startingEach(inTurn(services)),
      home: folder,
      settle: () => runsEnded(databaseUrl, Object.keys(PIPELINES)),
      stop: async () => {},
    };
    // Each process has its own code to warm up.
    for (const pipeline of ["chain", "upstream"]) await system.submit(pipeline, processes);
    await system.settle();
    await sustain(system, marks, flags.open, 3 * processes);
    await sleep(1000);
    const sustained = await sustain(system, marks, flags.open, flags.seconds);
    return { processes, roundTripMs: roundTrips.median, ...(await handOffs(services, arena)), ...sustained };
  } finally {
    await Promise.all(services.map((service) => service.stop()));
    await link.stop();
  }
}

const servers = await startServers();
try {
  await delayCommits(servers.databaseUrl, flags.commitDelay);
  const conditions = await conditionsOf("bench:machines", servers.databaseUrl);
  const rows: object[] = [];
  for (const processes of [1, flags.processes])
    rows.push(await inArena(servers, (arena) => measure(arena, processes)));
  console.table(rows);
  await save(flags.out, { conditions, rows });
} finally {
  await servers.stop();
}
