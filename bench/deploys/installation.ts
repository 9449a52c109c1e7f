import { mkdir, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { execa } from "execa";
import type { Arena } from "../harness/arena.ts";
import type { Api } from "../harness/http.ts";
import { type Service, startService } from "../harness/service.ts";
import { MAIN, productionEnv } from "../systems/signalbox.ts";

export type Files = Record<string, string>;

/** What the command line said. `release` is set if it exited with 0. */
export interface Verdict {
  release?: number;
  error?: string;
}

export interface Installation {
  api: Api;
  /** Each process has a folder of its own, and unpacks releases below it, in `work`. */
  homes: { server: string; workers: string[] };
  deploy(dir: string): Promise<Verdict>;
}

export async function writeFiles(dir: string, files: Files): Promise<void> {
  for (const [path, text] of Object.entries(files)) {
    await mkdir(dirname(join(dir, path)), { recursive: true });
    await writeFile(join(dir, path), text);
  }
}

/** Lends the built product as one server and three workers. Nothing starts one of them again if it ends. */
export async function withInstallation<T>(
  arena: Arena,
  work: (installation: Installation) => Promise<T>,
): Promise<T> {
  const env = productionEnv(arena);
  const services: Service[] = [];
  async function start(name: string, roles: string): Promise<string> {
    const home = join(arena.folder, name);
    await writeFiles(home, { "pipelines/own.yml": 'name: own\ntasks: { only: { script: "true" } }' });
    const own = { ...env, SIGNALBOX_WORK_DIR: join(home, "work") };
    services.push(await startService([MAIN, "start", "--role", roles], home, own));
    return home;
  }
  try {
    const server = await start("server", "scheduler");
    const workers = await Promise.all([1, 2, 3].map((number) => start(`worker-${number}`, "worker")));
    const { api, url } = services[0]!;
    async function deploy(cwd: string): Promise<Verdict> {
      const { failed, stdout, stderr } = await execa(process.execPath, [MAIN, "deploy", "--yes", "--json"], {
        cwd,
        env: { SIGNALBOX_URL: url, SIGNALBOX_API_TOKEN: env.SIGNALBOX_API_TOKEN },
        reject: false,
      });
      if (failed) return { error: stderr || stdout };
      return { release: (JSON.parse(stdout) as { release: { id: number } }).release.id };
    }
    return await work({ api, homes: { server, workers }, deploy });
  } finally {
    await Promise.all(services.map((service) => service.stop()));
  }
}
