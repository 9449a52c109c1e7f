import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Command } from "commander";
import { writeJsonSchemas } from "../definitions/schemas/json-schema.ts";
import { errorsIn, type Project } from "../definitions/project.ts";
import { messageOf } from "../model/errors.ts";
import { lastChanged } from "../definitions/files/load.ts";
import { type Local, onboardingSuggestion, startLocal } from "../../sandbox/local/local.ts";
import { forgetState, readState } from "../../sandbox/local/saved-state.ts";
import type { Suggestion } from "../../sandbox/slack/page-routes.ts";
import { localBanner, refuseBadSettings, serveUntilSignal } from "./serve.ts";
import { announceLocal } from "../interfaces/cli/connect.ts";
import { projectFolder } from "./project-folder.ts";

// Polling, because watching misses an editor's save-by-rename, and anything on a mounted volume.
const LOOK_EVERY = 300;

export function command(): Command {
  return new Command("dev")
    .description(
      "Run your project on the embedded database, reloading on change. Uses real Slack when SLACK_BOT_TOKEN is set.",
    )
    .option("--fresh", "empty the local database first")
    .action(async (options: { fresh?: boolean }) => {
      refuseBadSettings(process.env);
      const dir = projectFolder();
      const stateDir = resolve(dir, ".signalbox", "dev");
      if (options.fresh) await forgetState(stateDir);
      if (!existsSync(stateDir)) console.log(`Making a local database in ${stateDir}. This happens once.`);
      const loadedAt = await lastChanged(dir);
      const state = await readState(stateDir);
      const local = await startLocal({ env: process.env, stateDir, state, suggest });
      const stopping = new AbortController();
      const watching = reloadOnChange(local, loadedAt, stopping.signal);
      const served = serveUntilSignal(async () => {
        stopping.abort();
        await watching;
        await local.stop();
      });
      await announceLocal(dir, { url: local.app.url, token: local.token });
      await describeLoad(local.app.services.project);
      console.log(localBanner(local));
      await served;
      // A task's own code may have left a timer or a socket open.
      process.exit();
    });
}

async function reloadOnChange(local: Local, loadedAt: Date, signal: AbortSignal): Promise<void> {
  let [seen, loaded] = [+loadedAt, +loadedAt];
  while (await sleep(LOOK_EVERY, true, { signal }).catch(() => false)) {
    const changed = +(await lastChanged(local.app.services.project.dir));
    // An editor empties a file before it writes it, so wait until two looks agree.
    const settled = changed === seen;
    seen = changed;
    if (!settled || changed === loaded) continue;
    loaded = changed;
    await local
      .reload()
      .then(describeLoad)
      .catch((error: unknown) => console.error(`The reload failed: ${messageOf(error)}`));
  }
}

/** The problems themselves have been logged by now. */
async function describeLoad(project: Project): Promise<void> {
  const { dir, pipelines, problems } = project;
  const broken =
    errorsIn(problems).length > 0
      ? " Those with errors keep their last good definition, if they had one."
      : "";
  console.log(`Loaded ${pipelines.length} pipelines.${broken}`);
  await writeJsonSchemas(join(dir, ".signalbox"), project);
}

function suggest(operator: Local["operator"]): Suggestion[] {
  return [
    { command: "/trigger", description: "Start one of your pipelines" },
    { command: "/pipelines today", description: "What should run today, against what did" },
    onboardingSuggestion(operator),
    { command: "/pipelines help", description: "All the commands" },
  ];
}
