import { setTimeout as sleep } from "node:timers/promises";
import { type Daemon, freePort, startDaemon } from "../../scripts/platforms/daemon.ts";
import { type Api, apiAt } from "./http.ts";

export interface Service extends Pick<Daemon, "stop"> {
  url: string;
  api: Api;
}

/** For `--cpu-prof`, which Node 20 refuses in `NODE_OPTIONS`. */
const OPTIONS = process.env.BENCH_NODE_OPTIONS?.match(/\S+/g) ?? [];

/** Runs a Node program that listens on `PORT`, and returns within 10 ms of its `/readyz` passing. */
export async function startService(
  args: string[],
  folder: string,
  env: Record<string, string>,
): Promise<Service> {
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  const api = apiAt(url, env.SIGNALBOX_API_TOKEN);
  const daemon = startDaemon([process.execPath, ...OPTIONS, ...args], folder, {
    ...env,
    HOST: "127.0.0.1",
    PORT: String(port),
  });
  const isReady = (): Promise<boolean> =>
    api("GET", "/readyz").then(
      () => true,
      () => false,
    );
  // The daemon asks only five times a second, which is too coarse for timing a start.
  await daemon.until(async () => {
    for (let tries = 0; tries < 300; tries++) {
      if (await isReady()) return true;
      await sleep(10);
    }
    return false;
  });
  return { url, api, stop: () => daemon.stop() };
}
