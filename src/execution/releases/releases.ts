import { resolve } from "node:path";
import { locate } from "../../definitions/code-location.ts";
import { jobTypeOf } from "../../definitions/files/submission.ts";
import { withInstallation } from "../../definitions/installation.ts";
import type { Project } from "../../definitions/project.ts";
import { SECOND } from "../../model/clock.ts";
import { messageOf } from "../../model/errors.ts";
import { mapValues } from "../../model/group-by.ts";
import { isJsonObject, type Json } from "../../model/json.ts";
import type { Release } from "../../model/release.ts";
import type { Run } from "../../model/run.ts";
import { settlesWithin } from "../../platform/within.ts";
import { loadRevision } from "../../scheduler/tables/catalog.ts";
import { loadRelease, releasesInUse } from "../../scheduler/tables/releases.ts";
import type { Services } from "../../services.ts";
import { claimTrials, filesOnTrial, finishTrial, type SetupTrial } from "../tables/setup-trials.ts";
import { ReleaseFolders } from "./folders.ts";

const LOOK_EVERY = SECOND;
/** Runs end, and let go of their releases, without the catalog changing. */
const TIDY_EVERY = 10 * SECOND;

/** Makes each `{ file }` reference mean the same from any folder. */
function anchored<Value extends Json>(value: Value, dir: string): Value {
  if (Array.isArray(value)) return value.map((item) => anchored(item, dir)) as Value;
  if (!isJsonObject(value)) return value;
  if (typeof value.file === "string" && Object.keys(value).length === 1)
    return { file: resolve(dir, value.file) } as Json as Value;
  return mapValues(value, (member) => anchored(member, dir)) as Value;
}

/** What a release's tasks see in place of the folder that the worker was started with. Its code is never loaded here. */
function inRelease(services: Services, { project: name, settings }: Release, dir: string): Services {
  const installed = services.project;
  const connections = anchored(installed.settings.connections, installed.dir);
  const location = { dir, id: dir, cwd: dir };
  const ownTypes = (settings.jobTypes ?? []).map(jobTypeOf);
  locate(ownTypes, location);
  const jobTypes = [...services.builtIn.jobTypes, ...ownTypes];
  const project: Project = {
    ...installed,
    name,
    dir,
    settings: withInstallation(settings, { ...installed.settings, connections }),
    jobTypes: new Map(jobTypes.map((type) => [type.name, type])),
    location,
    secretPrefix: name === installed.name ? undefined : `project/${name}/`,
  };
  return { ...services, project, env: { ...services.env, SIGNALBOX_DIR: dir } };
}

/** A worker's side of deployed projects: it fetches releases ahead of their tasks, tries setups, and deletes old folders. */
export class Releases {
  /** Those of the releases in use. */
  queues: string[] = [];
  readonly #services: Services;
  readonly #worker: string;
  readonly #served: string[];
  readonly #onChange: () => Promise<void>;
  readonly #folders: ReleaseFolders;
  readonly #opened = new Map<number, Services>();
  readonly #trying = new Set<string>();
  #timer: NodeJS.Timeout | undefined;
  #looking: Promise<void> | undefined;
  #tidied = { revision: -1, at: 0 };
  #stopped = false;

  /** `served` are the worker's queues. `onChange` is called when `queues` has gained one. */
  constructor(services: Services, worker: string, served: string[], onChange: () => Promise<void>) {
    this.#services = services;
    this.#worker = worker;
    this.#served = served;
    this.#onChange = onChange;
    this.#folders = new ReleaseFolders(services);
  }

  /** The services for a run's tasks, if its files are ready here. */
  ready({ release }: Pick<Run, "release">): Services | undefined {
    return release === null ? this.#services : this.#opened.get(release);
  }

  /** Fetches and sets up the run's release, unless that has been done. */
  async open(run: Pick<Run, "release">): Promise<Services> {
    const ready = this.ready(run);
    if (ready) return ready;
    const release = (await loadRelease(this.#services.db, run.release!))!;
    const dir = await this.#folders.prepare(release.files!, release.settings.setup);
    const opened = inRelease(this.#services, release, dir);
    this.#opened.set(release.id, opened);
    return opened;
  }

  /** Call it again after a reload, since releases see the installation's settings. */
  serve(): void {
    this.#opened.clear();
    const look = (): void => {
      this.#looking ??= this.#look()
        .catch((err: unknown) => this.#services.log.debug({ err }, "The worker could not look for releases"))
        .finally(() => (this.#looking = undefined));
    };
    if (this.#timer || this.#stopped) return;
    this.#timer = setInterval(look, LOOK_EVERY);
    look();
  }

  /** Takes on nothing new. */
  stop(): void {
    this.#stopped = true;
    clearInterval(this.#timer);
    this.#folders.stop();
  }

  /** Once no task runs here any more. */
  async close(): Promise<void> {
    if (this.#looking) await settlesWithin(this.#looking, SECOND);
    await this.#folders.close();
  }

  async #look(): Promise<void> {
    const { db } = this.#services;
    for (const trial of await claimTrials(db, this.#worker, this.#served)) void this.#try(trial);
    const [head] = await loadRevision(db);
    const at = performance.now();
    if (head!.revision === this.#tidied.revision && at - this.#tidied.at < TIDY_EVERY) return;
    // In this order, since a trial ends only after its release has begun.
    const onTrial = await filesOnTrial(db);
    const inUse = await releasesInUse(db);
    const queues = [...new Set(inUse.flatMap(({ settings }) => settings.queues ?? []))];
    const gained = queues.some((queue) => !this.queues.includes(queue));
    this.queues = queues;
    if (gained && this.#served.includes("*")) await this.#onChange();
    for (const id of this.#opened.keys())
      if (!inUse.some((release) => release.id === id)) this.#opened.delete(id);
    const isNew = head!.revision !== this.#tidied.revision;
    for (const { id, current, settings } of inUse) {
      const isOurs = this.#served.some((queue) => queue === "*" || settings.queues?.includes(queue));
      if (!isNew || !current || !isOurs || this.#stopped) continue;
      this.open({ release: id }).catch((err: unknown) => {
        if (!this.#stopped) this.#services.log.warn({ err, release: id }, "A release could not be prepared");
      });
    }
    this.#tidied = { revision: head!.revision, at };
    await this.#folders.prune(new Set([...onTrial, ...inUse].map(({ files }) => files)), at);
  }

  async #try({ files, setup }: SetupTrial): Promise<void> {
    if (this.#trying.has(files)) return;
    this.#trying.add(files);
    const { db, log } = this.#services;
    const error = await this.#folders.prepare(files, setup, true).then(() => null, messageOf);
    // A worker that is stopping leaves the trial to another.
    if (!this.#stopped)
      await finishTrial(db, files, this.#worker, error).catch((err: unknown) =>
        log.warn({ err }, "A setup's result was lost"),
      );
    this.#trying.delete(files);
  }
}
