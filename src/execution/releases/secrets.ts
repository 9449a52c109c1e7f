import { configuredSecrets } from "../../definitions/configured-secrets.ts";
import { withInstallation } from "../../definitions/installation.ts";
import type { Catalog } from "../../model/catalog.ts";
import { currentReleases } from "../../scheduler/tables/releases.ts";
import type { Services } from "../../services.ts";

/** Masks the secrets that deployed projects refer to in every task and message, as the installation's own are. */
export function hideDeployedSecrets(services: Services): void {
  const { db, engine, env, vault, log } = services;
  let known = 0;
  async function learn({ pipelines, releases }: Catalog): Promise<void> {
    const newest = [...releases.values()].reduce((a, b) => Math.max(a, b), 0);
    if (newest === known) return;
    const { settings } = services.project;
    vault.hideEverywhere(configuredSecrets(env, { settings, pipelines: [...pipelines.values()] }));
    for (const release of await currentReleases(db)) {
      const own = withInstallation(release.settings, settings);
      vault.hideEverywhere(configuredSecrets(env, { settings: own, pipelines: [] }));
    }
    known = newest;
  }
  const onCatalog = (catalog: Catalog): void =>
    void learn(catalog).catch((err: unknown) =>
      log.debug({ err }, "The projects' secrets could not be read"),
    );
  engine.on("catalog", onCatalog);
  if (engine.lastCatalog) onCatalog(engine.lastCatalog);
}
