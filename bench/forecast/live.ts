// Puts a simulated month through the whole application, and takes each alarm from what its owner got in Slack.
import { randomBytes } from "node:crypto";
import { mkdir, mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pino } from "pino";
import { startServers } from "../../scripts/servers.ts";
import { type Signalbox, startSignalbox } from "../../src/app.ts";
import type { PipelineSource } from "../../src/definitions/typescript-api.ts";
import { pipeline } from "../../src/index.ts";
import { SYSTEM } from "../../src/model/permissions.ts";
import { DAY, HOUR, MINUTE } from "../../src/model/clock.ts";
import { postEvent } from "../../src/operations/runs/trigger.ts";
import { rerun } from "../../src/operations/reruns/rerun.ts";
import { liveUntil, ManualClock, POLLING_DUTIES } from "../../sandbox/fast-forward.ts";
import { startSlackSandbox } from "../../sandbox/slack/sandbox.ts";
import type { Call } from "../../sandbox/slack/state.ts";
import { directChannelId } from "../../sandbox/slack/workspace.ts";
import { type SimulatedRun, WARM_UP_DAYS } from "./month.ts";
import type { Verdict } from "./score.ts";

const FIRST_DAY = Date.parse("2027-02-01");

const dateOf = (time: number): Date => new Date(FIRST_DAY + Math.ceil(time));
const ownerOf = (run: SimulatedRun): string => `U1OWNER${run.pipeline.replace(/\D/g, "")}`;

/** Each task waits for an event, so a wait for a worker looks to the forecast like more work. */
function definitionOf(run: SimulatedRun): PipelineSource {
  const options = {
    name: run.pipeline,
    schedule: `${(run.slot % HOUR) / MINUTE} ${Math.floor(run.slot / HOUR)} * * *`,
    after: run.parents.map((parent) => parent.pipeline),
    sla: `${(run.deadline - run.slot) / MINUTE}m`,
    owners: [ownerOf(run)],
  };
  return pipeline(options, ({ task }) => {
    for (const { name, needs } of run.tasks) task(name, { event: `${run.pipeline}.${name}`, needs });
  });
}

interface Happening {
  at: number;
  act: (app: Signalbox) => Promise<unknown>;
}

function happeningsOf(run: SimulatedRun): Happening[] {
  const slot = dateOf(run.slot);
  const find = async ({ services }: Signalbox): Promise<{ id: number; periodStart: Date }> => {
    const [row] = await services.db.query<{ id: number; periodStart: Date }>(
      "select id, period_start from runs where pipeline = $1 and partition = '' and slot = $2",
      [run.pipeline, slot],
    );
    return row!;
  };
  const end = (task: string, at: number, status: "succeeded" | "failed"): Happening => ({
    at,
    act: async (app) =>
      postEvent(app.services, SYSTEM, {
        name: `${run.pipeline}.${task}`,
        id: `${run.slot} ${status}`,
        at: (await find(app)).periodStart,
        status,
      }),
  });
  const mend = async (app: Signalbox): Promise<unknown> =>
    rerun(app.services, SYSTEM, { runIds: [(await find(app)).id] });
  return run.tasks.flatMap(({ name, failedAt, restartedAt, finishedAt }) => [
    ...(failedAt ? [end(name, failedAt, "failed"), { at: restartedAt!, act: mend }] : []),
    end(name, finishedAt, "succeeded"),
  ]);
}

/** An edit notifies nobody, so only a new message or reply that names the pipeline counts. */
function warnedAt(run: SimulatedRun, calls: Call[]): number | undefined {
  const warning = new RegExp(`\\*${run.pipeline}\\* is at risk`);
  const first = calls.find(
    ({ method, args, at }) =>
      method === "chat.postMessage" &&
      directChannelId(String(args.channel)) === directChannelId(ownerOf(run)) &&
      at > dateOf(run.deadline - DAY) &&
      warning.test(JSON.stringify(args)),
  );
  return first && first.at.getTime() - FIRST_DAY;
}

/** The application must have lived the month that was simulated, or the score would be of another. */
async function checkMisses({ services }: Signalbox, runs: SimulatedRun[]): Promise<void> {
  const missed = await services.db.query("select from deadlines where state = 'missed'");
  const expected = runs.filter((run) => run.finishedAt > run.deadline).length;
  if (missed.length !== expected) throw new Error(`${missed.length} deadlines were missed, not ${expected}.`);
}

export async function live(days: SimulatedRun[][]): Promise<Verdict[]> {
  const first = days[0]!;
  const clock = new ManualClock(dateOf(-MINUTE));
  const dir = await mkdtemp(join(tmpdir(), "signalbox-bench-"));
  await mkdir(join(dir, "pipelines"));
  const servers = await startServers();
  const slack = await startSlackSandbox({
    clock,
    users: first.map((run) => ({ id: ownerOf(run), name: run.pipeline })),
  });
  try {
    const env = {
      ...slack.env,
      DATABASE_URL: servers.databaseUrl,
      REDIS_URL: servers.redisUrl,
      SIGNALBOX_DIR: dir,
      SIGNALBOX_SECRET_KEY: randomBytes(32).toString("base64"),
      PORT: "0",
    };
    const app = await startSignalbox({
      env,
      clock,
      log: pino({ level: "error" }),
      pipelines: first.map(definitionOf),
    });
    try {
      for (const { at, act } of days
        .flat()
        .flatMap(happeningsOf)
        .sort((a, b) => a.at - b.at)) {
        await liveUntil(app, clock, dateOf(at), POLLING_DUTIES);
        await act(app);
      }
      await liveUntil(app, clock, dateOf(clock.now().getTime() - FIRST_DAY + MINUTE));
      await checkMisses(app, days.flat());
    } finally {
      await app.stop();
    }
    return days
      .slice(WARM_UP_DAYS)
      .flat()
      .map((run) => ({ run, flaggedAt: warnedAt(run, slack.calls) }));
  } finally {
    await slack.close();
    await servers.stop();
    await rm(dir, { recursive: true });
  }
}
