import type { Catalog } from "../../model/catalog.ts";
import { Refusal } from "../../model/errors.ts";
import type { Release } from "../../model/release.ts";
import type { Services } from "../../services.ts";
import { Engine } from "../engine/engine.ts";
import { applyRelease, type NewRelease } from "../planner/release.ts";
import { currentRelease, hasOldReleases, pruneReleases, takeUpload } from "../tables/releases.ts";

/** Refuses to go on from a release that someone has replaced. A `base` of null means that there was none. */
export function refuseOvertaken(current: Release | undefined, base: number | null): void {
  if (!current || current.id === base) return;
  throw new Refusal(
    "conflict",
    `Another deploy came first: ${current.project} is now at release ${current.id}, by ${current.deployedBy}. ` +
      "Nothing was changed. Make sure that you have what it brought, and try again.",
  );
}

/** Whether the two have the same definitions and pools. Pauses and partitions do not matter to a release. */
function sameDefinitions(a: Catalog, b: Catalog): boolean {
  return (
    a.pipelines.size === b.pipelines.size &&
    [...a.pipelines].every(([name, { version }]) => b.pipelines.get(name)?.version === version) &&
    JSON.stringify(a.pools) === JSON.stringify(b.pools)
  );
}

/**
 * Puts a release into effect in place of `base`. Checking it takes too long to do under the lock, so this gives
 * undefined if another project has changed since `checkedAgainst`, and the caller checks again.
 */
export function commitRelease(
  services: Services,
  next: NewRelease,
  base: number | null,
  checkedAgainst: Catalog,
): Promise<Release | undefined> {
  return Engine.transact(services.engine, async (batch) => {
    refuseOvertaken(await currentRelease(batch.tx, next.project), base);
    if (!sameDefinitions(checkedAgainst, batch.snapshot.catalog)) return undefined;
    if (next.files !== null && !(await takeUpload(batch.tx, next.files)))
      throw new Refusal("not_found", "The release's files are no longer stored. Deploy it again.");
    return applyRelease(services, batch, next);
  });
}

/** Deletes the files that only runs which have since finished were keeping. */
export async function pruneOldReleases({ db, engine }: Services): Promise<void> {
  if (await hasOldReleases(db)) await Engine.transact(engine, ({ tx }) => pruneReleases(tx));
}
