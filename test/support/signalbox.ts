import { randomBytes } from "node:crypto";
import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { pino } from "pino";
import { expect } from "vitest";
import { type Signalbox, startSignalbox } from "../../src/app.ts";
import { errorsIn, listProblems } from "../../src/definitions/project.ts";
import type { PipelineSource } from "../../src/definitions/typescript-api.ts";
import { SYSTEM } from "../../src/model/permissions.ts";
import { later } from "../../src/model/clock.ts";
import type { Role } from "../../src/model/duty.ts";
import { isFinalRun, type Run } from "../../src/model/run.ts";
import { getRun } from "../../src/operations/runs/runs.ts";
import { trigger } from "../../src/operations/runs/trigger.ts";
import { liveUntil, ManualClock, settle } from "../../sandbox/fast-forward.ts";
import { serverStorage, type TestStorage, testStorage } from "./database.ts";

export interface TestOptions {
  /** The project folder's files; null deletes one. */
  files?: Record<string, string | null>;
  pipelines?: PipelineSource[];
  /** An ISO time at which the clock stands, or "real". */
  now?: string;
  env?: Record<string, string | undefined>;
  roles?: Role[];
  /** Another replica of this one: the same database, keys and clock, and by default the same project. */
  share?: { dir: string; env: Record<string, string | undefined>; clock: ManualClock; options: TestOptions };
  /** In place of an empty database. It is dropped at the end. */
  storage?: TestStorage;
  /** Insist on real Postgres and Redis. */
  servers?: boolean;
  /** Start although the project has errors. */
  broken?: boolean;
}

export type TestSignalbox = Awaited<ReturnType<typeof startTestSignalbox>>;

export async function writeFiles(dir: string, files: Record<string, string | null>) {
  for (const [path, text] of Object.entries(files)) {
    await mkdir(dirname(join(dir, path)), { recursive: true });
    await (text === null ? rm(join(dir, path)) : writeFile(join(dir, path), text, { mode: 0o755 }));
  }
}

/** A test that times out names only itself, not the step that it was waiting for. */
function watched<Result>(step: string, work: Promise<Result>): Promise<Result> {
  const test = expect.getState().currentTestName;
  const timer = setTimeout(() => console.error(`After 45 s, "${test}" still waits for ${step}.`), 45_000);
  return work.finally(() => clearTimeout(timer));
}

/** The real app, on PGlite or, when TEST_DATABASE_URL is set, on real Postgres and Redis. */
export async function startTestSignalbox(given: TestOptions = {}) {
  const { share } = given;
  const options = { pipelines: share?.options.pipelines, now: share?.options.now, ...given };
  if (share && !share.env.DATABASE_URL)
    throw new Error("Replicas need real servers: run `npm run test:servers`.");
  const ownsDir = !share || options.files !== undefined;
  const dir = ownsDir ? await mkdtemp(join(tmpdir(), "signalbox-test-")) : share.dir;
  if (ownsDir) await mkdir(join(dir, "pipelines"));
  await writeFiles(dir, options.files ?? {});
  const storage = share
    ? undefined
    : (options.storage ?? (await watched("a database", options.servers ? serverStorage() : testStorage())));
  const real = options.now === "real";
  const clock =
    share?.clock ?? new ManualClock(real ? new Date() : new Date(options.now ?? "2027-02-01T00:00:00Z"));
  const env: Record<string, string | undefined> = {
    PATH: process.env.PATH,
    PORT: "0",
    SIGNALBOX_API_TOKEN: randomBytes(24).toString("hex"),
    SIGNALBOX_SECRET_KEY: randomBytes(32).toString("base64"),
    SIGNALBOX_QUEUES: "*",
    SIGNALBOX_DRAIN: "0s",
    ...storage?.env,
    ...share?.env,
    SIGNALBOX_DIR: dir,
    ...options.env,
  };
  const log = pino({ level: process.env.LOG_LEVEL ?? "error" });
  const start = () =>
    startSignalbox({
      env,
      log,
      roles: options.roles,
      pipelines: options.pipelines,
      embeddedDir: storage?.embeddedDir,
      clock: real ? undefined : clock,
    });
  let app: Signalbox = await watched("the app to start", start());

  const box = {
    dir,
    env,
    clock,
    options,
    token: env.SIGNALBOX_API_TOKEN!,
    get app() {
      return app;
    },
    get services() {
      return app.services;
    },
    get url() {
      return app.url;
    },
    tick: () => app.tick(),
    settle: () => watched("the app to settle", settle(app)),
    async moveTo(time: string | Date) {
      clock.set(new Date(time));
      await watched("the duties", app.tick());
    },
    advance: (milliseconds: number) => box.moveTo(later(clock.now(), milliseconds)),
    liveUntil: (time: string | Date) => liveUntil(app, clock, new Date(time)),
    /** Oldest first, those still scheduled included. */
    runs: (pipeline?: string) =>
      app.services.db.search<Run>(
        "select * from runs where pipeline = coalesce($1, pipeline) order by coalesce(slot, created_at), id",
        [pipeline ?? null],
      ),
    run: async (id: number) => (await getRun(app.services, SYSTEM, id)).run,
    /** By name. */
    tasks: async (id: number) =>
      Object.fromEntries((await getRun(app.services, SYSTEM, id)).tasks.map((task) => [task.name, task])),
    trigger: async (pipeline: string, request = {}) =>
      (await trigger(app.services, SYSTEM, { pipeline, ...request })).run,
    async finished(id: number) {
      await expect.poll(async () => isFinalRun((await box.run(id)).state), { timeout: 50_000 }).toBe(true);
      return box.run(id);
    },
    async edit(files: Record<string, string | null>) {
      await writeFiles(dir, files);
      return watched("a reload", app.reload());
    },
    /** `meanwhile` runs while the app is down. */
    async restart(meanwhile?: () => unknown) {
      await app.stop();
      await meanwhile?.();
      app = await start();
    },
    async stop() {
      await app.stop();
      await storage?.drop();
      if (ownsDir) await rm(dir, { recursive: true, force: true });
    },
  };
  const errors = errorsIn(app.services.project.problems);
  if (errors.length > 0 && !options.broken) {
    await box.stop();
    throw new Error(`The test's project has errors:\n${listProblems(errors)}`);
  }
  return box;
}
