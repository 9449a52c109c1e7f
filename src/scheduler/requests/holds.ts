import { type Hold, holdKey } from "../../model/hold.ts";
import type { Sql } from "../../platform/storage/database.ts";
import type { Services } from "../../services.ts";
import { Engine } from "../engine/engine.ts";
import { replaceHolds } from "../tables/holds.ts";

/** Puts these holds in force, and no others. They are read inside the transaction, so the last caller cannot bring older ones. */
export function setHolds(services: Services, wanted: (sql: Sql) => Promise<Hold[]>): Promise<void> {
  return Engine.transact(services.engine, async (batch) => {
    const { agenda, catalog } = batch.snapshot;
    await replaceHolds(batch.tx, await wanted(batch.tx));
    for (const { incidentId } of catalog.holds) agenda.openings.set(holdKey(incidentId), 1);
    await batch.reloadCatalog();
  });
}
