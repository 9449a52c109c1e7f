// Whether many waits hold workers, and what their checks cost: npm run bench:waits -- --help
import { mkdir, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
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

const flags = new Command("npm run bench:waits --")
  .description("Starts waits for a URL, all in one pool, and runs another task in that pool while they wait.")
  .option("--waits <count>", "how many wait at once", positive, 5000)
  .option("--out <path>", "where to write the figures", "bench/.cache/results/waits.json")
  .parse()
  .opts<{ waits: number; out: string }>();

const feed = createServer((_, response) => response.writeHead(404).end());
await new Promise<void>((resolve) => feed.listen(0, "127.0.0.1", resolve));
const wait = { http: `http://127.0.0.1:${(feed.address() as AddressInfo).port}/{{ item }}`, every: "1h" };
const PIPELINES = [
  { name: "waits", tasks: { each: { forEach: [...Array(flags.waits).keys()], wait, pool: "shared" } } },
  { name: "other", tasks: { work: { script: "true", pool: "shared" } } },
];
const COUNTS = `select count(*) filter (where state = 'running' and waiting_for is not null)::int as waiting,
  count(worker)::int as "onWorkers", (select used from limits where key = 'pool:shared') as "placesHeld" from tasks`;

const servers = await startServers();
try {
  const figures = await inArena(servers, async ({ folder, databaseUrl, redisUrl }) => {
    await mkdir(join(folder, "pipelines"));
    await writeFile(join(folder, "signalbox.yml"), "pools: { shared: 32 }");
    for (const one of PIPELINES)
      await writeFile(join(folder, `pipelines/${one.name}.yml`), JSON.stringify(one));
    const service = await startService([MAIN, "start"], folder, productionEnv({ databaseUrl, redisUrl }));
    async function time(name: string, done: () => Promise<unknown>): Promise<number> {
      const began = performance.now();
      await service.api("POST", `/v1/pipelines/${name}/runs`, {});
      await until(name, done, 100);
      return Math.round(performance.now() - began);
    }
    return withClient(databaseUrl, async (client) => {
      const counts = async (): Promise<{ waiting: number }> =>
        (await client.query<{ waiting: number }>(COUNTS)).rows[0]!;
      const firstChecksMs = await time("waits", async () => (await counts()).waiting === flags.waits);
      const held = await counts();
      const ended = "select from runs where pipeline = 'other' and state = 'succeeded'";
      const otherRunMs = await time("other", async () => (await client.query(ended)).rowCount);
      return { ...held, firstChecksMs, otherRunMs };
    }).finally(() => service.stop());
  });
  const results = { conditions: await conditionsOf("bench:waits", servers.databaseUrl), ...figures };
  console.log(results);
  await save(flags.out, results);
} finally {
  feed.close();
  await servers.stop();
}
