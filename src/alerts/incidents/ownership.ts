import type { Incident } from "../../model/incident.ts";
import { graphOf, type Pipeline, type TaskDefinition } from "../../model/pipeline.ts";
import { definedName } from "../../model/runs/items.ts";
import { channelIn, peopleIn } from "../../model/slack-names.ts";
import type { Rules } from "./rights.ts";

/** A pipeline, one of its tasks, or an outside alert, which has none. */
export type Owned = Pick<Incident, "pipeline"> & {
  task?: string | undefined;
  team?: string | null | undefined;
  alert?: { holds: string[] } | null | undefined;
};

export function hasOwnRoutes({ owners, alerts }: TaskDefinition): boolean {
  return owners !== undefined || alerts !== undefined;
}

/** Who answers for something, and where its incidents go. An outside alert takes its team's. */
export function ownershipOf(
  { catalog, settings }: Rules,
  { pipeline, task, team, alert }: Owned,
): Pick<Pipeline, "owners" | "alerts"> {
  const none = { owners: [], alerts: { email: [], escalate: [] } };
  if (!alert) {
    const defined = catalog.pipelines.get(pipeline);
    const own = defined && task ? graphOf(defined).tasks.get(definedName(task)) : undefined;
    if (!defined || !own || !hasOwnRoutes(own)) return defined ?? none;
    const channel = channelIn(own.alerts?.channel, catalog.slackIds) ?? defined.alerts.channel;
    return {
      owners: peopleIn([...(own.owners ?? []), ...defined.owners], catalog.slackIds),
      alerts: { ...defined.alerts, channel, email: own.alerts?.email ?? defined.alerts.email },
    };
  }
  const { owners, ...alerts } = catalog.teams.get(team ?? "") ?? { ...none.alerts, owners: [] };
  // Work must not be held with nobody to ask about it.
  return { owners: owners.length === 0 && alert.holds.length > 0 ? settings.admins : owners, alerts };
}
