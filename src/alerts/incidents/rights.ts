import { type Action, type Actor, isAllowed } from "../../model/permissions.ts";
import type { Catalog } from "../../model/catalog.ts";
import type { IncidentRights } from "../../model/incident.ts";
import type { Settings } from "../../model/settings.ts";
import { EVERYONE, type Mute, type Topic, PARTITION_SCOPE } from "../../model/subscription.ts";
import { pipelinesIn } from "../../model/grammar/topics.ts";
import { type Owned, ownershipOf } from "./ownership.ts";

export interface Rules {
  catalog: Catalog;
  settings: Settings;
}

export function changeOf(catalog: Catalog, name: string): Action {
  return { kind: "run", pipeline: catalog.pipelines.get(name) ?? { name, owners: [] } };
}

/** The owners of what is affected, and whoever they escalate to. */
export function respondersOf(rules: Rules, affected: Owned[]): string[] {
  return [...new Map(affected.map((one) => [`${one.pipeline}\n${one.task ?? ""}`, one])).values()]
    .map((one) => ownershipOf(rules, one))
    .flatMap(({ owners, alerts }) => [...owners, ...alerts.escalate.flatMap((step) => step.to)]);
}

/** Muting a topic for everyone takes the right to change all that it covers. */
export function actionsToMute(catalog: Catalog, topic: Topic): Action[] {
  if (topic.scope === PARTITION_SCOPE) return [{ kind: "partitions" }];
  const pipelines = pipelinesIn(catalog, topic);
  return pipelines.length > 0
    ? pipelines.map((pipeline) => ({ kind: "run", pipeline }))
    : [{ kind: "operate" }];
}

/** What someone may do about an incident, given the responders of all that it affects and the mute that is on it. */
export function rightsOf(
  { catalog, settings }: Rules,
  actor: Actor,
  pipeline: string,
  responders: string[],
  mute?: Mute,
): IncidentRights {
  const may = (action: Action): boolean => isAllowed(settings, actor, action);
  const responds = may({ kind: "run", pipeline: { name: "", owners: responders } });
  // With no pipeline of its own it has failures of many, and each person reruns those that they may.
  const mayRerun = pipeline ? may(changeOf(catalog, pipeline)) : responds;
  const mayHandle = mayRerun || responds;
  const mayUnmute =
    mute?.recipient !== EVERYONE ||
    (mute.scope === "incident"
      ? mayHandle
      : actionsToMute(catalog, { scope: mute.scope, target: mute.target }).every(may));
  return { mayRerun, mayHandle, mayUnmute };
}
