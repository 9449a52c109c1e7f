import { configuredSecrets } from "../../definitions/configured-secrets.ts";
import { withInstallation } from "../../definitions/installation.ts";
import { SECOND } from "../../model/clock.ts";
import { currentReleases } from "../../scheduler/tables/releases.ts";
import type { Services } from "../../services.ts";

/**
 * Masks the secrets that deployed projects refer to in every task and message, as the installation's own are, until
 * the result is called. A task that is given one masks it at once, without this.
 */
export function hideDeployedSecrets(services: Services): () => void {
  const { db, engine, env, vault, log } = services;
  let known = 0;
  async function learn(): Promise<void> {
    // The catalog in memory may be ahead of a deploy's commit, so only a release that was read counts as known.
    if (![...(engine.lastCatalog?.releases.values() ?? [])].some((id) => id > known)) return;
    const { settings } = services.project;
    for (const { id, settings: own, versions } of await currentReleases(db)) {
      const pipelines = await engine.definitions(versions ?? []);
      vault.hideEverywhere(configuredSecrets(env, { settings: withInstallation(own, settings), pipelines }));
      known = Math.max(known, id);
    }
  }
  const timer = setInterval(() => {
    learn().catch((err: unknown) => log.debug({ err }, "The projects' secrets could not be read"));
  }, SECOND);
  return () => clearInterval(timer);
}
