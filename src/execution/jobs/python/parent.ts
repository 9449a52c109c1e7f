import { once } from "node:events";
import { rm, stat } from "node:fs/promises";
import { createServer, type Socket } from "node:net";
import { constants } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { SECOND } from "../../../model/clock.ts";
import { stringifyJson } from "../../../model/json.ts";
import { settlesWithin } from "../../../platform/within.ts";
import { type Ending, type Exit, followGroup, type GroupRequest, runGroup } from "../process/group.ts";
import { makeScratch } from "../process/task-process.ts";

/** What a parent imports, and the folder that comes first on its `sys.path`. */
export interface Imports {
  preload: string[];
  path: string;
}

/** What _signalbox_parent.py says first on a connection: the parent once it has preloaded, and then each fork. */
type Hello = { used: string[]; notes: string[]; sources: string[] } | { fork: number; pid: number };
interface Ended {
  ended: number;
  code: number | null;
  signal: number | null;
  error?: string;
}

interface Fork {
  /** Undefined if it ended before it could take a task. */
  connected: Deferred<{ pid: number; output: Socket } | undefined>;
  ended: Deferred<Ending>;
  error?: string | undefined;
}

type Deferred<Value> = Promise<Value> & { resolve(value: Value): void };

function deferred<Value>(): Deferred<Value> {
  let resolve!: (value: Value) => void;
  return Object.assign(new Promise<Value>((given) => (resolve = given)), { resolve });
}

/** Read by the interpreter or by native libraries as they load, where Python cannot see it. */
const READ_NATIVELY =
  /^(PATH|HOME|TMPDIR|LANG|TZ)$|^(PYTHON|(DY)?LD_|LC_|MALLOC_|(OPEN)?SSL_|G?OMP_|KMP_|MKL_|OPENBLAS_|NPY_|ARROW_|POLARS_|CUDA_|TF_|GDAL_|PROJ_|PYENV_|ASDF_|MISE_)|_THREADS$/;
const OF_THE_RUN =
  /^SIGNALBOX_(PIPELINE|TASK|RUN_ID|ATTEMPT|KEY|DATE|SLOT|PERIOD_START|PERIOD_END|PARTITION|INDEX|OUTPUT|SOCKET)$/;

const signalNamed = (number: number | null): NodeJS.Signals | null =>
  (Object.entries(constants.signals).find(([, each]) => each === number)?.[0] as NodeJS.Signals) ?? null;

/** An interpreter that has imported some modules, and forks for each task. It keeps one fork ahead of need. */
export class Parent {
  /** Resolves once it has preloaded, or else with how it ended. */
  readonly started: Promise<Exit | undefined>;
  readonly gone: Promise<unknown>;
  /** What its imports left behind that a task cannot use. */
  notes: string[] = [];
  readonly #env: Record<string, string>;
  readonly #forks = new Map<number, Fork>();
  readonly #kill = new AbortController();
  readonly #ready = deferred<undefined>();
  readonly #startedAt = Date.now();
  #sources: string[] = [];
  #used = new Set<string>();
  #control: Socket | undefined;
  #spare: Fork | undefined;
  #count = 0;

  /** Until it has preloaded it is part of the task that `first` is for: it writes to that log, and stops with that task. */
  constructor(imports: Imports, first: GroupRequest) {
    this.#env = Object.fromEntries(Object.entries(first.env).filter(([name]) => !OF_THE_RUN.test(name)));
    const stop = (): void => this.#kill.abort();
    first.signal.addEventListener("abort", stop);
    const lived = this.#live(imports, first);
    this.gone = lived.catch(() => {});
    this.started = Promise.race([this.#ready, lived]).finally(() =>
      first.signal.removeEventListener("abort", stop),
    );
  }

  get isReady(): boolean {
    return this.#control?.writable === true && !this.#kill.signal.aborted;
  }

  /** Whether its imports would have come out the same in this environment. */
  suits(env: Record<string, string>): boolean {
    const mattered = (name: string): boolean =>
      !OF_THE_RUN.test(name) && (this.#used.has("*") || this.#used.has(name) || READ_NATIVELY.test(name));
    return !Object.keys(this.#changesFor(env)).some(mattered);
  }

  /** Whether a module that it imported has been edited since. Installed packages are not looked at. */
  async isOutdated(): Promise<boolean> {
    const found = await Promise.all(this.#sources.map((file) => stat(file).catch(() => undefined)));
    return found.some(
      (file) => file && file.ctimeMs > this.#startedAt + 1 && file.ctimeMs < Date.now() + SECOND,
    );
  }

  async run(task: object, request: GroupRequest): Promise<Exit> {
    let fork = this.#spare ?? this.#fork();
    this.#spare = undefined;
    let connection = await fork.connected;
    // The spare may have been killed while it waited.
    if (!connection?.output.writable && this.isReady) connection = await (fork = this.#fork()).connected;
    if (!connection) throw new Error(`Python could not fork: ${fork.error ?? "its parent has ended"}`);
    const { pid, output } = connection;
    if (request.signal.aborted) output.destroy();
    request.signal.throwIfAborted();
    const exit = followGroup(pid, fork.ended, output, request);
    output.write(`${stringifyJson({ ...task, env: this.#changesFor(request.env) })}\n`);
    this.#spare ??= this.#fork();
    return exit;
  }

  /** For a parent with no task in hand. */
  async stop(): Promise<void> {
    this.#dismissSpare();
    this.#control?.end();
    if (!(await settlesWithin(this.gone, SECOND))) this.#kill.abort();
    await this.gone;
  }

  #dismissSpare(): void {
    void this.#spare?.connected.then((connection) => connection?.output.destroy());
  }

  /** Null removes a variable. */
  #changesFor(env: Record<string, string>): Record<string, string | null> {
    const names = Object.keys({ ...this.#env, ...env }).filter((name) => env[name] !== this.#env[name]);
    return Object.fromEntries(names.map((name) => [name, env[name] ?? null]));
  }

  #fork(): Fork {
    const fork: Fork = { connected: deferred(), ended: deferred() };
    this.#forks.set(++this.#count, fork);
    if (this.isReady) this.#control!.write("f");
    else fork.connected.resolve(undefined);
    return fork;
  }

  #end(number: number, ending: Ending, error?: string): void {
    const fork = this.#forks.get(number);
    if (!fork) return;
    this.#forks.delete(number);
    fork.error = error;
    fork.connected.resolve(undefined);
    fork.ended.resolve(ending);
  }

  #greet(connection: Socket, hello: Hello): void {
    if ("fork" in hello) {
      const fork = this.#forks.get(hello.fork);
      return fork
        ? fork.connected.resolve({ pid: hello.pid, output: connection })
        : void connection.destroy();
    }
    this.#control = connection;
    this.#used = new Set(hello.used);
    this.notes = hello.notes;
    this.#sources = hello.sources.filter((file) => !/\/lib(64)?\/python\d/.test(file));
    createInterface({ input: connection })
      .on("error", () => {})
      .on("line", (line) => {
        const { ended, code, signal, error } = JSON.parse(line) as Ended;
        this.#end(ended, [code, signalNamed(signal)], error);
      });
    this.#ready.resolve(undefined);
  }

  async #live(imports: Imports, first: GroupRequest): Promise<Exit> {
    const folder = makeScratch("python");
    const socket = join(folder, "socket");
    const server = createServer((connection) => {
      let hello = "";
      // Nothing follows the first line until it has been answered.
      const hear = (chunk: string): void => {
        if (!(hello += chunk).endsWith("\n")) return;
        this.#greet(connection.off("data", hear), JSON.parse(hello) as Hello);
      };
      connection.setEncoding("utf8").on("data", hear);
      connection.on("error", () => {});
    });
    try {
      await once(server.listen(socket), "listening");
      const perTask = [...Object.keys(first.env).filter((name) => OF_THE_RUN.test(name)), "SIGNALBOX_INDEX"];
      let { onOutput }: Partial<GroupRequest> = first;
      // What it printed before it was ready may be read a turn of the event loop later.
      void this.#ready.then(() => setImmediate(() => (onOutput = undefined)));
      return await runGroup({
        ...first,
        env: this.#env,
        input: JSON.stringify({ ...imports, socket, perTask }),
        signal: this.#kill.signal,
        onOutput: (chunk) => onOutput?.(chunk),
      });
    } finally {
      this.#dismissSpare();
      this.#control?.destroy();
      // Nobody is left to say how its forks end, so they are stopped.
      for (const number of this.#forks.keys()) this.#end(number, [null, "SIGKILL"]);
      server.close();
      await rm(folder, { recursive: true, force: true });
    }
  }
}
