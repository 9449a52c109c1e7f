import { join } from "node:path";
import { startService } from "../harness/service.ts";
import { withPeerPackages } from "./peer-packages.ts";
import { startingEach, type StartSystem } from "./system.ts";

export const installDbos = (): Promise<string> => withPeerPackages({ "@dbos-inc/dbos-sdk": "5.3.0" });

/** `queue` sends each task through a DBOS queue. `steps` calls it inside one process, with no queue and no limits. */
export function dbos(dispatch: "queue" | "steps"): StartSystem {
  return async ({ folder, databaseUrl, marksPath, pipelines }) => {
    const app = join(await installDbos(), "dbos-app.cjs");
    const env = {
      DATABASE_URL: databaseUrl,
      MARKS: marksPath,
      PIPELINES: JSON.stringify(pipelines),
      DISPATCH: dispatch,
    };
    // The first start migrates, which is left out of every system's start time.
    await (await startService([app], folder, env)).stop();
    const { api, stop } = await startService([app], folder, env);
    return {
      home: folder,
      ...startingEach((pipeline) => api("POST", `/runs/${pipeline}`)),
      settle: () => api("GET", "/settle"),
      stop,
    };
  };
}
