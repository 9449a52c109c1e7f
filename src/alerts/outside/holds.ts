import { holdKey } from "../../model/hold.ts";
import { idsOf } from "../../model/run.ts";
import { setHolds } from "../../scheduler/index.ts";
import { runsBelow, runsParkedOn } from "../../scheduler/tables/runs/waiting.ts";
import type { Services } from "../../services.ts";
import { recheckDeadlines } from "../tables/deadlines/tracked.ts";
import { askForReview } from "../tables/incidents/incidents.ts";
import { wantedHolds } from "../tables/incidents/outside.ts";
import type { AlertWork } from "../work.ts";

/** Has the scheduler hold what the incidents ask for. If a crash comes between the two, the alerts duty sees the difference. */
export function applyHolds(services: Services): Promise<void> {
  return setHolds(services, wantedHolds);
}

/** For when more or less work waits: brings the holding incidents, and the deadlines of that work, up to date. */
export async function reviewHeldWork({ tx, catalog, now }: AlertWork): Promise<void> {
  for (const { incidentId } of catalog.holds) {
    const waiting = await runsParkedOn(tx, holdKey(incidentId));
    const below = await runsBelow(tx, idsOf(waiting), waiting);
    await recheckDeadlines(tx, { runIds: idsOf([...waiting, ...below]) }, now);
    await askForReview(tx, [incidentId], now);
  }
}
