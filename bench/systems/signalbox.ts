import { randomBytes } from "node:crypto";
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { condaEnvironment } from "../../scripts/platforms/conda.ts";
import { startSlackSandbox } from "../../sandbox/slack/sandbox.ts";
import { MARK_IN_JAVASCRIPT, markInPython } from "../harness/marks.ts";
import { withClient } from "../harness/postgres.ts";
import { startService } from "../harness/service.ts";
import { until } from "../harness/until.ts";
import { atOnce, type Setting, startingEach, type StartSystem, tasksOf } from "./system.ts";

/** `waiting` is a function that first waits 100 ms, as a call to another service would. */
export type TaskKind = "function" | "waiting" | "script" | "python";

export const BUILD = process.env.BENCH_BUILD ?? fileURLToPath(new URL("../../dist", import.meta.url));
export const MAIN = join(BUILD, "src/main.js");

export function productionEnv({
  databaseUrl,
  redisUrl,
}: Pick<Setting, "databaseUrl" | "redisUrl">): Record<string, string> {
  return {
    DATABASE_URL: databaseUrl,
    REDIS_URL: redisUrl,
    SIGNALBOX_API_TOKEN: randomBytes(24).toString("hex"),
    SIGNALBOX_SECRET_KEY: Buffer.alloc(32, "bench").toString("base64"),
  };
}

/** The build that Airflow runs on: an interpreter's own start is most of what such a task costs. */
export async function airflowsPython(): Promise<string> {
  return join(await condaEnvironment("python", ["python=3.13"]), "python");
}

/** Writes the benchmark's pipelines as a user would: function tasks in JavaScript, the others in YAML. */
export async function writePipelines(
  kind: TaskKind,
  setting: Pick<Setting, "folder" | "marksPath" | "pipelines" | "python">,
): Promise<void> {
  const { folder, marksPath, python } = setting;
  const pipelines = Object.entries(setting.pipelines).map(([name, stages]) => ({
    settings: { name, maxActiveRuns: 100_000, ...(name === "downstream" && { after: ["upstream"] }) },
    tasks: tasksOf(stages),
  }));
  await mkdir(join(folder, "pipelines"), { recursive: true });
  if (kind === "function" || kind === "waiting") {
    const source = `import { pipeline } from "signalbox";
${MARK_IN_JAVASCRIPT}
const work = ${kind === "waiting" ? "() => new Promise((resolve) => setTimeout(resolve, 100)).then(mark)" : "mark"};

export default ${JSON.stringify(pipelines)}.map(({ settings, tasks }) =>
  pipeline(settings, ({ task }) => {
    const made = {};
    for (const { name, needs } of tasks) made[name] = task(name, { needs: needs.map((need) => made[need]) }, work);
  }),
);
`;
    return writeFile(join(folder, "pipelines/bench.js"), source);
  }
  const job =
    kind === "script"
      ? { script: 'date +%s.%N >> "$MARKS"', env: { MARKS: marksPath } }
      : {
          python: {
            call: "marks:mark",
            interpreter: python?.interpreter ?? (await airflowsPython()),
            preload: python?.preloaded ? [python.module] : undefined,
          },
          env: python && { PYTHONPATH: python.path.join(":") },
        };
  const documents = pipelines.map(({ settings, tasks }) =>
    JSON.stringify({
      ...settings,
      tasks: Object.fromEntries(tasks.map(({ name, needs }) => [name, { needs, ...job }])),
    }),
  );
  await writeFile(join(folder, "marks.py"), markInPython(marksPath, python?.module));
  await writeFile(join(folder, "pipelines/bench.yml"), documents.join("\n---\n"));
}

export function runsEnded(databaseUrl: string, pipelines: string[]): Promise<void> {
  const open = "select from runs where pipeline = any($1) and finished_at is null limit 1";
  return withClient(databaseUrl, (client) =>
    until("Signalbox's runs to end", async () => (await client.query(open, [pipelines])).rowCount === 0),
  );
}

/** The built `signalbox start`, with every role in one process and Slack connected, plus any further workers. */
export function signalbox(kind: TaskKind, extraWorkers = 0): StartSystem {
  return async (setting) => {
    const { folder, databaseUrl, pipelines } = setting;
    await writePipelines(kind, setting);
    await writeFile(join(folder, "signalbox.yml"), "admins: [U0ADMIN]\nchannels: { alerts: C0ALERTS }\n");
    const slack = await startSlackSandbox();
    const env = { ...productionEnv(setting), ...slack.env };
    try {
      // The first start migrates, which is left out of every system's start time.
      await (await startService([MAIN, "start"], folder, env)).stop();
      const server = await startService([MAIN, "start"], folder, env);
      await slack.connected();
      const workers = await atOnce(extraWorkers, () =>
        startService([MAIN, "start", "--role", "worker"], folder, env),
      );
      return {
        home: folder,
        ...startingEach(async (pipeline) =>
          String((await server.api<{ id: string }>("POST", `/v1/pipelines/${pipeline}/runs`, {})).id),
        ),
        settle: () => runsEnded(databaseUrl, Object.keys(pipelines)),
        async stop() {
          await Promise.all([server, ...workers].map((service) => service.stop()));
          await slack.close();
        },
      };
    } catch (error) {
      await slack.close();
      throw error;
    }
  };
}
