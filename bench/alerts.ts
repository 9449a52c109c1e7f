// What a flood of outside alerts costs the scheduler, and how many messages it makes: npm run bench:alerts -- --help
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Command } from "commander";
import { startSlackSandbox } from "../sandbox/slack/sandbox.ts";
import { startServers } from "../scripts/servers.ts";
import { LIMITS } from "../src/model/limits.ts";
import { inArena } from "./harness/arena.ts";
import { positive } from "./harness/flags.ts";
import { apiAt } from "./harness/http.ts";
import { withClient } from "./harness/postgres.ts";
import { conditionsOf, save } from "./harness/results.ts";
import { type Service, startService } from "./harness/service.ts";
import { millisecondsOf, spreadOf } from "./harness/statistics.ts";
import { until } from "./harness/until.ts";
import { MAIN, productionEnv } from "./systems/signalbox.ts";

const flags = new Command("npm run bench:alerts --")
  .description(
    "Times hand-offs between tasks before, during and after a flood of alerts, each in a request of its own.",
  )
  .option("--alerts <count>", "how many are sent", positive, 10_000)
  .option("--groups <count>", "how many groups they fall into", positive, 20)
  .option("--seconds <count>", "how long the flood lasts", positive, 60)
  .option("--out <path>", "where to write the figures", "bench/.cache/results/alerts.json")
  .parse()
  .opts<{ alerts: number; groups: number; seconds: number; out: string }>();

const STEPS = 20;
const QUIET_MS = 10_000;
const CHAIN = `import { pipeline } from "signalbox";
export default pipeline({ name: "chain" }, ({ task }) => {
  for (let step = 0; step < ${STEPS}; step++)
    task("t" + step, { needs: step > 0 ? ["t" + (step - 1)] : [] }, async () => performance.timeOrigin + performance.now());
});`;

/** Each is a different instance, so no notification repeats the one before it. */
function notification(index: number): object {
  const labels = { alertname: `Group${index % flags.groups}`, instance: `host-${index}` };
  const alerts = [{ status: "firing", labels, annotations: { summary: "Down" }, startsAt: new Date() }];
  return { groupKey: labels.alertname, status: "firing", alerts };
}

async function flood(service: Service): Promise<number[]> {
  // As a real sender has. Unlike the one in the environment, such a token is looked up at every request.
  const sender = { name: "alertmanager", scopes: ["alerts"] };
  const api = apiAt(service.url, (await service.api<{ token: string }>("POST", "/v1/tokens", sender)).token);
  const began = performance.now();
  const replies: Promise<number>[] = [];
  for (let index = 0; index < flags.alerts; index++) {
    const early = began + (index * flags.seconds * 1000) / flags.alerts - performance.now();
    if (early > 0) await sleep(early);
    replies.push(millisecondsOf(() => api("POST", "/v1/alerts/alertmanager", notification(index))));
  }
  return Promise.all(replies);
}

/** From one task's code to the next one's, for as long as `meanwhile` takes. */
async function handOffs(
  { api }: Service,
  databaseUrl: string,
  meanwhile: Promise<unknown>,
): Promise<number[]> {
  const state = { over: false };
  const end = (): boolean => (state.over = true);
  meanwhile.then(end, end);
  return withClient(databaseUrl, async (client) => {
    const gaps: number[] = [];
    while (!state.over) {
      await api("POST", "/v1/pipelines/chain/runs", {});
      await until(
        "the chain",
        async () => !(await client.query("select from runs where finished_at is null")).rowCount,
        200,
      );
      const { rows } = await client.query<{ at: number }>(
        "select output::text::float8 as at from tasks where run_id = (select max(id) from runs) order by 1",
      );
      gaps.push(...rows.slice(1).map(({ at }, index) => at - rows[index]!.at));
    }
    return gaps;
  });
}

function summary(samples: number[]): { median: number; p99: number; count: number } {
  const { median, p99 } = spreadOf(samples);
  return { median: +median.toFixed(2), p99: +p99.toFixed(2), count: samples.length };
}

const servers = await startServers();
const slack = await startSlackSandbox({ rateLimits: true });
try {
  const figures = await inArena(servers, async ({ folder, databaseUrl, redisUrl }) => {
    await mkdir(join(folder, "pipelines"));
    await writeFile(join(folder, "signalbox.yml"), "channels: { alerts: C0ALERTS }");
    await writeFile(join(folder, "pipelines/chain.ts"), CHAIN);
    const env = { ...productionEnv({ databaseUrl, redisUrl }), ...slack.env };
    const service = await startService([MAIN, "start"], folder, env);
    try {
      await handOffs(service, databaseUrl, sleep(QUIET_MS / 2));
      const before = await handOffs(service, databaseUrl, sleep(QUIET_MS));
      const replies = flood(service);
      const during = summary(await handOffs(service, databaseUrl, replies));
      const usual = summary([...before, ...(await handOffs(service, databaseUrl, sleep(QUIET_MS)))]);
      const huge = { key: "huge", title: "Huge", status: "firing", text: "x".repeat(LIMITS.requestBytes) };
      let refusal = "";
      const refusedInMs = await millisecondsOf(() =>
        service.api("POST", "/v1/alerts", huge).catch((error: Error) => (refusal = error.message)),
      );
      return {
        alerts: flags.alerts,
        messages: slack.state.messages.all.length,
        replyMs: summary(await replies),
        handOffMs: { usual, during, ratio: +(during.median / usual.median).toFixed(2) },
        tooLarge: { refusal, refusedInMs: Math.round(refusedInMs) },
      };
    } finally {
      await service.stop();
    }
  });
  const results = { conditions: await conditionsOf("bench:alerts", servers.databaseUrl), ...figures };
  console.dir(results, { depth: null });
  await save(flags.out, results);
} finally {
  await slack.close();
  await servers.stop();
}
