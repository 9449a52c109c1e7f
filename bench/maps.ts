// What an item costs in a small map and in a large one: npm run bench:maps -- --help
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Command } from "commander";
import { startServers } from "../scripts/servers.ts";
import { inArena } from "./harness/arena.ts";
import { positive } from "./harness/flags.ts";
import { withClient } from "./harness/postgres.ts";
import { conditionsOf, save } from "./harness/results.ts";
import { startService } from "./harness/service.ts";
import { until } from "./harness/until.ts";
import { MAIN, productionEnv } from "./systems/signalbox.ts";

const flags = new Command("npm run bench:maps --")
  .description("Milliseconds for each item of a map whose items do nothing, from its run's start to its end.")
  .option("--small <items>", "the small map", positive, 100)
  .option("--large <items>", "the large map", positive, 10_000)
  .option(
    "--repeats <count>",
    "runs of the small map, half before the large one and half after",
    positive,
    10,
  )
  .option("--out <path>", "where to write the figures", "bench/.cache/results/maps.json")
  .parse()
  .opts<{ small: number; large: number; repeats: number; out: string }>();

const LIMITS = { unlimited: {}, limited: { concurrency: 8 } };

const PIPELINES = `import { pipeline } from "signalbox";
export default Object.entries(${JSON.stringify(LIMITS)}).map(([name, limits]) =>
  pipeline({ name, params: { items: { type: "number" } } }, ({ task }) => {
    const list = task("list", ({ params }) => Array.from({ length: params.items }, (_, id) => ({ id })));
    const each = task("each", { forEach: list, ...limits }, ({ item }) => item.id);
    task("count", { inputs: { each } }, ({ inputs, params }) => {
      if (inputs.each.length !== params.items) throw new Error("Outputs are missing.");
    });
  }),
);`;

async function compare(timeOf: (items: number) => Promise<number>): Promise<object> {
  // Untimed, so that the small map does not pay for starting up.
  await timeOf(5 * flags.small);
  const small: number[] = [];
  while (small.length < flags.repeats / 2) small.push(await timeOf(flags.small));
  const largeMs = (await timeOf(flags.large)) / flags.large;
  while (small.length < flags.repeats) small.push(await timeOf(flags.small));
  const smallMs = small.sort((a, b) => a - b)[Math.floor(small.length / 2)]! / flags.small;
  return { smallMs, largeMs, ratio: largeMs / smallMs };
}

const servers = await startServers();

/** On the built `signalbox start`, with every role in one process and default settings. */
function measure(name: string): Promise<object> {
  return inArena(servers, async ({ folder, databaseUrl, redisUrl }) => {
    await mkdir(join(folder, "pipelines"));
    await writeFile(join(folder, "pipelines/maps.ts"), PIPELINES);
    const service = await startService([MAIN, "start"], folder, productionEnv({ databaseUrl, redisUrl }));
    return withClient(databaseUrl, (client) =>
      compare(async (items) => {
        const body = { params: { items } };
        const { id } = await service.api<{ id: string }>("POST", `/v1/pipelines/${name}/runs`, body);
        const ended = `select state, reason, extract(epoch from finished_at - started_at) * 1000 as ms
          from runs where id = ${id} and finished_at is not null`;
        await until(name, async () => (await client.query(ended)).rowCount, 100);
        const [run] = (await client.query<{ state: string; reason: string; ms: string }>(ended)).rows;
        if (run!.state !== "succeeded") throw new Error(run!.reason);
        return Number(run!.ms);
      }),
    ).finally(() => service.stop());
  });
}

try {
  const results: Record<string, object> = {
    conditions: await conditionsOf("bench:maps", servers.databaseUrl),
  };
  for (const name of Object.keys(LIMITS)) results[name] = await measure(name);
  console.log(results);
  await save(flags.out, results);
} finally {
  await servers.stop();
}
