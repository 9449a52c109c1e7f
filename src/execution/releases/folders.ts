import { chmod, mkdir, mkdtemp, readdir, realpath, rm, stat, symlink, utimes } from "node:fs/promises";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { DAY, SECOND } from "../../model/clock.ts";
import { PermanentError } from "../../model/errors.ts";
import { unpack } from "../../platform/archive/archive.ts";
import { untilAvailable } from "../../platform/storage/database.ts";
import { loadArchive } from "../../scheduler/tables/releases.ts";
import type { Services } from "../../services.ts";
import { runSetup } from "./setup.ts";

const PREFIX = "signalbox-releases-";
/** A setup that failed is not run again for each task that is waiting. */
const RETRY_AFTER = 15 * SECOND;

interface Folder {
  ready: Promise<string>;
  state: "preparing" | "ready" | "failed";
  since: number;
}

const remove = (path: string): Promise<void> => rm(path, { recursive: true, force: true, maxRetries: 3 });

/** A release is private to the worker's user until a script must run in it as another. Any other folder is left alone. */
export async function openToOtherUsers(projectDir: string): Promise<void> {
  const root = dirname(projectDir);
  if (!basename(root).startsWith(PREFIX)) return;
  // The other releases can be neither listed nor entered.
  await chmod(root, 0o711);
  await chmod(projectDir, 0o755);
}

/** A worker's unpacked releases, one folder for each archive. No other process shares them. */
export class ReleaseFolders {
  readonly #services: Services;
  readonly #folders = new Map<string, Folder>();
  readonly #closing = new AbortController();
  #root: Promise<string> | undefined;

  constructor(services: Services) {
    this.#services = services;
  }

  /** The folder of these files, unpacked and set up once. With `afresh`, a recent failure does not count. */
  prepare(files: string, setup: string | undefined, afresh = false): Promise<string> {
    const known = this.#folders.get(files);
    // It may be wanted again, by a rollback, just as it is about to be pruned.
    if (known?.state === "ready") known.since = performance.now();
    if (known && (known.state !== "failed" || (!afresh && performance.now() - known.since < RETRY_AFTER)))
      return known.ready;
    const folder: Folder = {
      ready: this.#create(files, setup),
      state: "preparing",
      since: performance.now(),
    };
    const settle = (state: Folder["state"]) => (): Folder =>
      Object.assign(folder, { state, since: performance.now() });
    folder.ready.then(settle("ready"), settle("failed"));
    this.#folders.set(files, folder);
    return folder.ready;
  }

  /** Deletes those that were ready by `asOf` and are not `needed`. */
  async prune(needed: ReadonlySet<string>, asOf: number): Promise<void> {
    for (const [files, { ready, state, since }] of this.#folders) {
      if (needed.has(files) || state === "preparing" || since > asOf) continue;
      this.#folders.delete(files);
      if (state === "ready") await remove(await ready);
    }
    // Shows other workers on this machine that this one is alive.
    if (this.#root) await utimes(await this.#root, new Date(), new Date());
  }

  /** Ends the setups under way, and begins no more. */
  stop(): void {
    this.#closing.abort(new Error("The worker is shutting down."));
  }

  async close(): Promise<void> {
    await Promise.allSettled([...this.#folders.values()].map(({ ready }) => ready));
    if (this.#root) await remove(await this.#root);
  }

  async #create(files: string, setup: string | undefined): Promise<string> {
    const { signal } = this.#closing;
    signal.throwIfAborted();
    const archive = await untilAvailable(() => loadArchive(this.#services.db, files), signal);
    if (!archive)
      throw new PermanentError("The files of its release are no longer stored. Deploy the pipeline again.");
    this.#root ??= this.#createRoot().catch((error: unknown) => {
      this.#root = undefined;
      throw error;
    });
    // Set up where it will be used, since a virtual environment cannot be moved.
    const dir = await mkdtemp(join(await this.#root, `${files.slice(0, 12)}-`));
    try {
      await unpack(archive, dir);
      if (setup) await runSetup(this.#services, setup, dir, signal);
      return dir;
    } catch (error) {
      await remove(dir);
      throw error;
    }
  }

  async #createRoot(): Promise<string> {
    const parent = resolve(this.#services.env.SIGNALBOX_WORK_DIR || tmpdir());
    await mkdir(parent, { recursive: true });
    // What workers that were killed have left behind. Another user's cannot be removed.
    for (const name of (await readdir(parent)).filter((each) => each.startsWith(PREFIX))) {
      await stat(join(parent, name))
        .then(({ mtimeMs }) => (Date.now() - mtimeMs > DAY ? remove(join(parent, name)) : undefined))
        .catch(() => {});
    }
    const root = await realpath(await mkdtemp(join(parent, PREFIX)));
    // Node looks in the folders above, so any script of a release can import "signalbox".
    await mkdir(join(root, "node_modules"));
    const ownPackage = dirname(createRequire(import.meta.url).resolve("signalbox/package.json"));
    await symlink(ownPackage, join(root, "node_modules", "signalbox"));
    return root;
  }
}
