import type { Actor } from "../../model/actor.ts";
import { EVERYTHING } from "../../model/report-scope.ts";
import { staleRunsIn, type StaleWork, staleWorkIn } from "../../reports/stale.ts";
import type { Services } from "../../services.ts";
import { beginReading, type Filter } from "../reports/filter.ts";
import { withStaleAbove } from "../../scheduler/tables/runs/staleness.ts";

/** The longest stale first. */
export async function listStale(services: Services, actor: Actor, filter: Filter = {}): Promise<StaleWork[]> {
  const { catalog, scope } = await beginReading(services, actor, filter);
  return staleWorkIn(services.db, catalog, scope);
}

export interface StaleSelection {
  pipelines: string[];
  /** Default: all. Pipelines without partitions are not narrowed by it. */
  partitions?: string[] | undefined;
}

/** What to rerun so that none of the selection is stale. A run that read a stale one would only go stale again. */
export async function runsToRefresh(
  services: Services,
  actor: Actor,
  { pipelines, partitions }: StaleSelection,
): Promise<number[]> {
  const { catalog } = await beginReading(services, actor, {});
  const stale = await staleRunsIn(services.db, catalog, { ...EVERYTHING, pipelines: new Set(pipelines) });
  const chosen = stale.filter(({ partition }) => !partition || !partitions || partitions.includes(partition));
  return withStaleAbove(services.db, chosen);
}
