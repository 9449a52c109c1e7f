import { randomUUID } from "node:crypto";
import { type Logger, pino } from "pino";
import { render } from "../blocks/render.ts";
import { alertDuties, alertReaders } from "./alerts/duties.ts";
import { hasSettingsError, keepLastGood } from "./definitions/files/load.ts";
import { errorsIn, listProblems, type Project } from "./definitions/project.ts";
import type { PipelineSource } from "./definitions/typescript-api.ts";
import {
  createEngine,
  largeOperationDuty,
  outwaitOlderProcesses,
  registeredBeside,
  stayPresent,
  sweepDuty,
  tickDuty,
} from "./scheduler/index.ts";
import { type Environment, required, tuningOf } from "./platform/environment.ts";
import { checkHealth } from "./interfaces/http/health.ts";
import { startHttp } from "./interfaces/http/server.ts";
import { metricsDuties, metricsReader } from "./reports/metrics/duties.ts";
import { type Clock, MINUTE } from "./model/clock.ts";
import type { Duty, Role } from "./model/duty.ts";
import { projectOf } from "./model/release.ts";
import { withoutOutsideParents } from "./definitions/installation.ts";
import { hideDeployedSecrets } from "./execution/releases/secrets.ts";
import { Refusal } from "./model/errors.ts";
import { builtInOptions, extensionsOf, readProject } from "./built-in.ts";
import { offerCorrections } from "../blocks/alerts/correction.ts";
import { callPartitionsAfter } from "./model/partition.ts";
import { type Backend, redisBackend } from "./platform/queue/backend.ts";
import { useNetworkSettings } from "./platform/network/outbound.ts";
import { Duties } from "./platform/queue/duties.ts";
import { Queue } from "./platform/queue/queue.ts";
import { reportDuties } from "./reports/duties.ts";
import { talliesReader } from "./reports/tallies.ts";
import { checkInKey, forgetOtherKeys } from "./platform/tables/key-checks.ts";
import { SecretBox } from "./platform/secrets/box.ts";
import { configuredSecrets } from "./definitions/configured-secrets.ts";
import { Vault } from "./platform/secrets/vault.ts";
import type { Services } from "./services.ts";
import { progressReader } from "./interfaces/slack/progress/progress.ts";
import { createSlack } from "./interfaces/slack/service.ts";
import { DatabaseClock } from "./platform/storage/clock.ts";
import { openPostgres } from "./platform/storage/postgres.ts";
import { startWatchdog } from "./platform/storage/watchdog.ts";
import type { Database } from "./platform/storage/database.ts";
import { migrate } from "./platform/storage/migrate.ts";
import { Worker } from "./execution/worker/worker.ts";
import { loadCatalogRow } from "./scheduler/tables/catalog.ts";
import { putIdsInSettings } from "./model/slack-names.ts";
import { resolveNames, resolveOwnNames } from "./interfaces/slack/names/resolve.ts";
import { registerFolder } from "./operations/projects/register.ts";
import { followRename } from "./operations/projects/renames.ts";

export interface SignalboxOptions {
  env: Environment;
  /** Default: all three. */
  roles?: Role[] | undefined;
  /** Default: real time, as the database tells it. */
  clock?: Clock | undefined;
  /** Pipelines besides those in the project folder. */
  pipelines?: PipelineSource[] | undefined;
  /** Run on PGlite in this folder, rather than on DATABASE_URL and REDIS_URL. */
  embeddedDir?: string | undefined;
  /** For `dev` and `demo`: the folder is registered as it is, even if it is an older one, and may lack other projects. */
  local?: boolean | undefined;
  /** Sees each project that is loaded, before its names are looked up in Slack. */
  onProject?: ((project: Project) => void) | undefined;
  log?: Logger | undefined;
  /** Start although secrets are stored under a key that this process lacks, and ask for that key no more. */
  forgetOtherKeys?: boolean | undefined;
}

export interface Signalbox {
  services: Services;
  url: string;
  /** Runs this process's duties until nothing more is due, and says when something next will be. */
  tick(only?: string[]): Promise<Date | undefined>;
  /** Reads the project folder again. A broken definition is reported while the last good one keeps running. */
  reload(): Promise<Project>;
  /** Lets the attempts in flight finish first. */
  stop(): Promise<void>;
}

const ALL_ROLES: Role[] = ["slack", "scheduler", "worker"];

async function openDatabase({ env, embeddedDir }: SignalboxOptions, log: Logger): Promise<Database> {
  if (embeddedDir) return (await import("./platform/storage/embedded.ts")).openEmbedded(embeddedDir, log);
  required(env, "REDIS_URL", "redis://host:6379");
  return openPostgres(required(env, "DATABASE_URL", "postgres://user:password@host/signalbox"), log);
}

async function openBackend(db: Database, env: Environment, log: Logger): Promise<Backend> {
  if (db.embedded) return (await import("./platform/queue/embedded-backend.ts")).embeddedBackend(db.pool);
  const [catalog] = await loadCatalogRow(db);
  return redisBackend(env.REDIS_URL!, `signalbox-${catalog!.installation}`, log);
}

async function assemble(
  options: SignalboxOptions,
  onStop: (close: () => unknown) => void,
): Promise<Omit<Signalbox, "stop">> {
  const { env, roles = ALL_ROLES, log = pino({ level: env.LOG_LEVEL || "info" }) } = options;
  useNetworkSettings(env);
  const tuning = tuningOf(env, options.embeddedDir !== undefined);
  const secretBox = new SecretBox(env);
  const vault = new Vault(secretBox);
  const dir = env.SIGNALBOX_DIR || ".";
  const project = await readProject(dir, options.pipelines, env.SIGNALBOX_ENV ?? "");
  if (hasSettingsError(project.problems))
    throw new Refusal("invalid", listProblems(errorsIn(project.problems)));
  const extensions = extensionsOf(project);
  callPartitionsAfter(project.settings.partitionSet);
  offerCorrections(await Promise.all(extensions.map(({ correction }) => correction())));

  const db = await openDatabase(options, log);
  onStop(() => db.close());
  const realTime = new DatabaseClock();
  // Before the migration, which may have to wait for the lock of a frozen process.
  onStop(startWatchdog(db, realTime, log));
  await outwaitOlderProcesses(db, log);
  await migrate(db);
  // An embedded database has one process, so its key cannot differ from another's.
  if (!db.embedded) await (options.forgetOtherKeys ? forgetOtherKeys : checkInKey)(db, secretBox);
  await realTime.sync(db);
  const clock = options.clock ?? realTime;
  const queue = new Queue(await openBackend(db, env, log), tuning.lease, log);
  onStop(() => queue.close());
  const readers = [
    ...alertReaders,
    progressReader,
    talliesReader,
    ...(env.DD_API_KEY ? [metricsReader] : []),
  ];
  // The margin is the sweep's time to notice.
  const engine = createEngine(
    { db, clock, readers, vault, lease: Math.round(Math.max(tuning.lease * 0.6, tuning.lease - 2000)) },
    queue,
  );
  onStop(() => engine.idle());
  const services: Services = {
    db,
    clock,
    log,
    env,
    project,
    builtIn: await builtInOptions(),
    extensions,
    engine,
    queue,
    secretBox,
    vault,
    render,
    resolveNames: (uses, how) => resolveNames(services, uses, { ...how, deliberate: true }),
    followRename,
  };
  async function amongOthers(alone: Project): Promise<Project> {
    const registered = registeredBeside(await engine.catalog(), alone);
    const seesAll = !alone.settings.project && [...registered.values()].every((one) => !one.project);
    if (seesAll) return alone;
    // A team is trying its folder out, with nobody else's pipelines there.
    if (options.local && [...registered.values()].every((one) => projectOf(one) === alone.name))
      return withoutOutsideParents(alone);
    return readProject(dir, options.pipelines, env.SIGNALBOX_ENV ?? "", registered);
  }
  services.project = await amongOthers(project);
  // Again every minute, since a file with a secret in it may be rotated.
  const learnSecrets = (): void => vault.hideEverywhere(configuredSecrets(env, services.project));
  const relearning = setInterval(learnSecrets, MINUTE);
  onStop(() => clearInterval(relearning));
  learnSecrets();
  engine.on("catalog", ({ slackIds }) => putIdsInSettings(services.project.settings, slackIds));
  onStop(hideDeployedSecrets(services));
  options.onProject?.(services.project);
  await resolveOwnNames(services, { deliberate: false });
  const processId = randomUUID();
  await registerFolder(services, { process: processId, deliberate: options.local ?? false });
  onStop(stayPresent(services, processId));

  const slack = createSlack(services, { serves: roles.includes("slack") });
  const all: Duty[] = [
    tickDuty(services),
    sweepDuty(services),
    largeOperationDuty(services),
    ...alertDuties(services),
    ...reportDuties(services),
    ...metricsDuties(services, () => slack.health()),
    ...slack.duties,
  ];
  const duties = new Duties(
    all.filter((duty) => roles.includes(duty.role)),
    clock,
    log,
  );
  queue.routeWakes(all, duties.wakers);
  const http = await startHttp(services, {
    slackRouter: slack.router,
    health: () => checkHealth(services, slack.health()),
  });
  const worker = roles.includes("worker") ? new Worker(services, tuning) : undefined;
  // All at once, so that a successor can have the port, the Slack connection and the duties while tasks finish here.
  onStop(async () => {
    queue.handOverWakes(all);
    const stops = [Promise.resolve(worker?.drain(tuning.drain)), http.close(), slack.stop(), duties.stop()];
    for (const stop of await Promise.allSettled(stops))
      if (stop.status === "rejected") log.error({ err: stop.reason }, "A part did not stop cleanly");
  });
  await slack.start();
  duties.start();
  await worker?.serve();

  return {
    services,
    url: http.url,
    tick: (only) => duties.runUntilQuiet(only),
    async reload() {
      // The environment may have new secrets, whether or not the project can be read.
      learnSecrets();
      const loaded = await readProject(dir, options.pipelines, env.SIGNALBOX_ENV ?? "");
      services.project = keepLastGood(services.project, await amongOthers(loaded));
      learnSecrets();
      options.onProject?.(services.project);
      const nameProblems = await resolveOwnNames(services, { deliberate: true });
      await worker?.serve();
      await registerFolder(services, { process: processId, deliberate: true });
      duties.start();
      return { ...services.project, problems: [...services.project.problems, ...nameProblems] };
    },
  };
}

/** The only wiring. Parts stop in the reverse order of their starting, also when the start fails half-way. */
export async function startSignalbox(options: SignalboxOptions): Promise<Signalbox> {
  const closers: (() => unknown)[] = [];
  let stopping: Promise<void> | undefined;
  const closeAll = async (): Promise<void> => {
    for (const close of closers.toReversed()) await close();
  };
  const stop = (): Promise<void> => (stopping ??= closeAll());
  try {
    return { ...(await assemble(options, (close) => closers.push(close))), stop };
  } catch (error) {
    await stop();
    throw error;
  }
}
