import type { Logger } from "pino";
import type { Catalog } from "../model/catalog.ts";
import type { Database, Transaction } from "../platform/storage/database.ts";
import type { Services } from "../services.ts";

/** One transaction's work on alerts. */
export interface AlertWork {
  services: Services;
  tx: Transaction;
  log: Logger;
  catalog: Catalog;
  now: Date;
}

export const ALERTS_DUTY = "alerts";

/** Has Postgres use indexes. It overestimates recursive queries over edges, and would scan all runs. */
export function indexedTransaction<Result>(
  db: Database,
  work: (tx: Transaction) => Promise<Result>,
): Promise<Result> {
  return db.transaction(async (tx) => {
    await tx.query(`set local enable_seqscan = off; set local enable_hashjoin = off;
      set local enable_mergejoin = off; set local plan_cache_mode = force_custom_plan`);
    return work(tx);
  });
}

/** For work that decides nothing about an incident, and so need not wait for the lock. */
export async function withoutAlertsLock<Result>(
  services: Services,
  work: (work: AlertWork) => Promise<Result>,
): Promise<Result> {
  const catalog = await services.engine.catalog();
  return indexedTransaction(services.db, (tx) =>
    work({ services, tx, log: services.log, catalog, now: services.clock.now() }),
  );
}

/** The alerts' own lock, not the engine's: no cause opens two incidents, and no click races a recovery. */
export function lockAlerts(tx: Transaction): Promise<unknown> {
  return tx.query("select pg_advisory_xact_lock(hashtext('signalbox alerts'))");
}

export function withAlerts<Result>(
  services: Services,
  work: (work: AlertWork) => Promise<Result>,
): Promise<Result> {
  return withoutAlertsLock(services, async (begun) => {
    await lockAlerts(begun.tx);
    // A rename may have held the lock, and by the catalog from before it, its runs would seem retired.
    const catalog = await services.engine.catalog(begun.tx);
    return work({ ...begun, catalog, now: services.clock.now() });
  });
}
