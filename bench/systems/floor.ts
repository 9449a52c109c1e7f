import { fileURLToPath } from "node:url";
import { startService } from "../harness/service.ts";
import type { StartSystem } from "./system.ts";

const SERVER = fileURLToPath(new URL("../floor/server.ts", import.meta.url));

export const floor: StartSystem = async ({ folder, databaseUrl, redisUrl, marksPath, pipelines }) => {
  const env = {
    DATABASE_URL: databaseUrl,
    REDIS_URL: redisUrl,
    MARKS: marksPath,
    PIPELINES: JSON.stringify(pipelines),
  };
  const { api, stop } = await startService(["--import", import.meta.resolve("tsx"), SERVER], folder, env);
  return {
    home: folder,
    // One request for them all: the floor leaves the cost of submission out.
    submit: (pipeline, runs) => api("POST", `/runs/${pipeline}/${runs}`),
    settle: () => api("GET", "/settle"),
    stop,
  };
};
