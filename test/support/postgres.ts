import { existsSync } from "node:fs";
import { join } from "node:path";
import pg from "pg";
import { vi } from "vitest";
import { type TestSignalbox, writeFiles } from "./signalbox.ts";

/** A session of someone else's, such as an administrator's. */
export async function otherSession(url: string | undefined) {
  const client = new pg.Client({ connectionString: url, application_name: "maintenance" });
  await client.on("error", () => {}).connect();
  const run = async (text: string) => [await client.query(text)].flat().at(-1)!.rows;
  return {
    run,
    end: () => client.end(),
    /** For every session from now on. Signalbox's are ended, so that they take it up. */
    async setDefault(setting: string) {
      await run(`alter database ${client.database} ${setting}`);
      await run(`select pg_terminate_backend(pid, 5000) from pg_stat_activity
        where datname = current_database() and application_name = 'signalbox'`);
    },
  };
}

export type OtherSession = Awaited<ReturnType<typeof otherSession>>;

/** A script that runs until it is let go, and a quick one. */
export const SCRIPTS = {
  "pipelines/slow.yml": `
name: slow
tasks:
  work: { timeout: 2h, script: "touch began; until [ -e go ]; do sleep 0.1; done; echo finished; touch ended" }`,
  "pipelines/quick.yml": `{ name: quick, tasks: { work: { script: "true" } } }`,
};

export async function beginSlow(box: TestSignalbox) {
  // Not expect.poll, which concurrent tests cannot share.
  const touched = (file: string) => vi.waitUntil(() => existsSync(join(box.dir, file)), { timeout: 30_000 });
  const { id } = await box.trigger("slow");
  await touched("began");
  return {
    id,
    async letGo() {
      await writeFiles(box.dir, { go: "" });
      await touched("ended");
    },
  };
}

export async function readiness(box: TestSignalbox) {
  const response = await fetch(`${box.url}/readyz`);
  const { checks } = await response.json();
  return `${response.status} ${checks.database?.detail ?? ""}`.trim();
}
