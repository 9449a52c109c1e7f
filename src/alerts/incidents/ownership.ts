import type { Incident } from "../../model/incident.ts";
import type { Pipeline } from "../../model/pipeline.ts";
import type { Rules } from "./rights.ts";

/** A pipeline, or an outside alert, which has none. */
export type Owned = Pick<Incident, "pipeline"> & {
  team?: string | null | undefined;
  alert?: { holds: string[] } | null | undefined;
};

/** Who answers for something, and where its incidents go. An outside alert takes its team's. */
export function ownershipOf(
  { catalog, settings }: Rules,
  { pipeline, team, alert }: Owned,
): Pick<Pipeline, "owners" | "alerts"> {
  const none = { owners: [], alerts: { email: [], escalate: [] } };
  if (!alert) return catalog.pipelines.get(pipeline) ?? none;
  const { owners, ...alerts } = catalog.teams.get(team ?? "") ?? { ...none.alerts, owners: [] };
  // Work must not be held with nobody to ask about it.
  return { owners: owners.length === 0 && alert.holds.length > 0 ? settings.admins : owners, alerts };
}
