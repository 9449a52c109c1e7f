// The web console on a large installation: npm run bench:console -- --help
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { Command } from "commander";
import type { Page } from "playwright-core";
import { Pool } from "undici";
import { startServers } from "../scripts/servers.ts";
import { openPage } from "../test/support/browser.ts";
import { WORKLOADS } from "./compare/workloads.ts";
import { inArena } from "./harness/arena.ts";
import { positive } from "./harness/flags.ts";
import { conditionsOf, save } from "./harness/results.ts";
import { describeSpread, millisecondsOf, repeat, type Spread, spreadOf } from "./harness/statistics.ts";
import { TODAY } from "./scale/clock.ts";
import { type Installation, withInstallation } from "./scale/installation.ts";
import { LARGE, type Size, SMALL, WORKLOAD_SIZES, writeProject } from "./scale/project.ts";
import { liveThroughMidnight, todaysRun } from "./scale/scenarios.ts";
import { seededDatabase } from "./scale/seed.ts";
import { BUILD, runsEnded } from "./systems/signalbox.ts";

const flags = new Command("npm run bench:console --")
  .description("It shares the seeded databases of bench:scale, and needs Chromium. Linux only.")
  .option("--size <factor>", "multiplies 5,000 pipelines, 1,000 markets and 5 million runs", positive, 1)
  .option("--repeats <count>", "samples of each timing", positive, 5)
  .option("--consoles <count>", "how many are open while hand-offs are timed", positive, 50)
  .option("--out <path>", "where to write the .json", "bench/.cache/results/console")
  .parse()
  .opts<{ size: number; repeats: number; consoles: number; out: string }>();

/** As the browser code does. */
const POLL_EVERY = 800;

/** Looks at every frame. Playwright's own waits look ever more seldom, or need a looser security policy. */
function shown(page: Page, selector: string): Promise<void> {
  return page.evaluate(`new Promise((done, fail) => {
    const selector = ${JSON.stringify(selector)};
    const look = () => (document.querySelector(selector) ? done() : requestAnimationFrame(look));
    look();
    setTimeout(() => fail(new Error("The page never showed " + selector)), 60000);
  })`);
}

/** From asking for the address until the page shows its data. The first sample finds nothing kept on the server. */
async function timePages(it: Installation, page: Page): Promise<Record<string, Spread>> {
  const pages = {
    Overview: ["", ".cell"],
    Today: ["today", ".long-list .bar"],
    Lineage: ["lineage", ".shape.is-succeeded, .node.is-succeeded"],
    Pipeline: ["pipelines/daily-0", "tbody tr"],
    Run: [`runs/${await todaysRun(it, "daily-1")}`, "[data-line]"],
    Market: ["markets/operator-0-city-0", ".density"],
  };
  const times: Record<string, Spread> = {};
  for (const [name, [path, ready]] of Object.entries(pages)) {
    times[name] = await repeat(flags.repeats, () =>
      millisecondsOf(async () => {
        await page.goto(`${it.env.SIGNALBOX_URL}/console/${path}`, { waitUntil: "commit" });
        await shown(page, ready!);
      }),
    );
  }
  return times;
}

/** From asking for a run, which ends at once, until the grid counts it. */
async function timeChanges(it: Installation, page: Page): Promise<Spread> {
  await page.goto(`${it.env.SIGNALBOX_URL}/console?q=load`);
  await page.waitForSelector(".cell");
  return repeat(flags.repeats * 2, async (index) => {
    await sleep(Math.random() * POLL_EVERY);
    return millisecondsOf(async () => {
      await it.api("POST", "/v1/pipelines/load/runs", {});
      await shown(page, `.cell[title$=": ${index + 1} succeeded"]`);
    });
  });
}

/** What each console has open: a fifth are on each of five pages, and no two on the same pipeline or run. */
async function viewsOf(it: Installation, index: number): Promise<string[]> {
  const day = `date=${TODAY}&zone=UTC`;
  const run = await todaysRun(it, `daily-${index % SMALL.pipelines}`);
  return [
    ["choices", "overview", `grid?days=30&from=0&to=${TODAY}`],
    ["choices", `today?${day}`, `lanes?${day}&from=0`, `path?run=${await todaysRun(it, "daily-10")}`],
    ["lineage", `states?date=${TODAY}`],
    [`pipeline?limit=30&name=daily-${index % SMALL.pipelines}`],
    [`run?id=${run}`, `log?run=${run}&task=work`, `lines?from=1&run=${run}&task=work`],
  ][index % 5]!;
}

/** The consoles send a browser's requests without being browsers, which would take this machine's cores. */
async function withConsoles<T>(it: Installation, cookie: string, work: () => Promise<T>): Promise<T> {
  const pool = new Pool(it.env.SIGNALBOX_URL!);
  const headers = { cookie, "content-type": "application/json", "accept-encoding": "identity" };
  let open = true;
  const consoles = Array.from({ length: flags.consoles }, async (_, index) => {
    const views = (await viewsOf(it, index)).map((address) => [address, ""]);
    for (await sleep((index / flags.consoles) * POLL_EVERY); open; await sleep(POLL_EVERY)) {
      const body = JSON.stringify({ views });
      const reply = await pool.request({ method: "POST", path: "/console/api/read", headers, body });
      const { answers } = (await reply.body.json()) as {
        answers: ({ tag: string; error?: unknown } | null)[];
      };
      for (const [place, answer] of answers.entries()) {
        if (answer?.error) throw new Error(`${views[place]![0]}: ${JSON.stringify(answer.error)}`);
        if (answer) views[place]![1] = answer.tag;
      }
    }
  });
  const measured = sleep(3 * POLL_EVERY)
    .then(work)
    .finally(() => (open = false));
  const [result] = await Promise.all([measured, ...consoles]);
  await pool.close();
  return result;
}

/** Milliseconds from one task of a chain to the next. The two take turns, so that any drift falls on both. */
async function timeHandOffs(it: Installation, cookie: string): Promise<Record<"alone" | "watched", Spread>> {
  const system = {
    submit: (pipeline: string) => it.api<void>("POST", `/v1/pipelines/${pipeline}/runs`, {}),
    settle: () => runsEnded(it.databaseUrl, ["chain"]),
  };
  const chains = async (): Promise<number> => {
    const { samples } = await repeat(8, () =>
      WORKLOADS.chain({ system, marks: it.marks, sizes: WORKLOAD_SIZES }),
    );
    return samples.reduce((sum, sample) => sum + sample) / samples.length;
  };
  await chains();
  const [alone, watched]: [number[], number[]] = [[], []];
  for (let round = 0; round < flags.repeats; round++) {
    alone.push(await chains());
    watched.push(await withConsoles(it, cookie, chains));
  }
  return { alone: spreadOf(alone), watched: spreadOf(watched) };
}

async function measure(it: Installation): Promise<object> {
  const { page, close } = await openPage(it.slack);
  let pages, change, cookie;
  try {
    const { path } = await it.api<{ path: string }>("POST", "/v1/console/links", {});
    await page.goto(it.env.SIGNALBOX_URL + path);
    // Signing in leads to the Overview, which must not be read before it is timed.
    await page.route("**/api/read", (route) => route.abort());
    await page.getByRole("button").click();
    await page.waitForSelector("nav");
    await page.goto("about:blank");
    await page.unrouteAll();
    pages = await timePages(it, page);
    change = await timeChanges(it, page);
    cookie = (await page.context().cookies()).map(({ name, value }) => `${name}=${value}`).join("; ");
  } finally {
    await close();
  }
  const handOffs = await timeHandOffs(it, cookie);
  const slowdown = (handOffs.watched.median / handOffs.alone.median - 1) * 100;
  const scripts = readdirSync(join(BUILD, "console")).filter((file) => file.endsWith(".js.gz"));
  const scriptKB = scripts.reduce((sum, file) => sum + statSync(join(BUILD, "console", file)).size, 0) / 1000;
  const row = (measured: string, worst: number, limit: number): object => ({
    measured,
    limit,
    met: worst < limit,
  });
  console.table({
    ...Object.fromEntries(
      Object.entries(pages).map(([name, ms]) => [`${name} page, ms`, row(describeSpread(ms), ms.max, 1000)]),
    ),
    "A change shows, ms": row(describeSpread(change), change.max, 2000),
    "Hand-off alone, ms": { measured: describeSpread(handOffs.alone) },
    [`Hand-off with ${flags.consoles} consoles, ms`]: { measured: describeSpread(handOffs.watched) },
    "Slowdown, %": row(slowdown.toFixed(1), slowdown, 10),
    "Scripts, KB gzipped": row(scriptKB.toFixed(0), scriptKB, 250),
  });
  return { pages, change, handOffs, slowdown, scriptKB };
}

const scaled = (name: keyof Size): number => Math.max(SMALL[name], Math.round(LARGE[name] * flags.size));
const size = { pipelines: scaled("pipelines"), markets: scaled("markets"), pastRuns: scaled("pastRuns") };
const servers = await startServers({ dataDir: fileURLToPath(new URL(".cache/postgres", import.meta.url)) });
try {
  const conditions = await conditionsOf("bench:console", servers.databaseUrl);
  const seed = await seededDatabase(servers, size);
  const results = await inArena(
    servers,
    async (arena) => {
      await writeProject(arena, size);
      return withInstallation(arena, ["slack", "scheduler", "worker"], async (it) => {
        await liveThroughMidnight(it, size);
        // Before the markets' next sync, which would fall on only some of the samples.
        it.clock.holdAt(it.clock.now().getTime());
        return measure(it);
      });
    },
    seed,
  );
  await save(`${flags.out}.json`, { conditions, size, ...results });
} finally {
  await servers.stop();
}
