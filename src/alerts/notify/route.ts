// Who needs to know of an incident. Messages, mentions, App Home and digests all ask here.
import type { Catalog } from "../../model/catalog.ts";
import { definedName } from "../../model/runs/items.ts";
import { groupedBy } from "../../model/group-by.ts";
import {
  currentDeadlines,
  isThreatened,
  type IncidentDeadline,
  type IncidentDetail,
} from "../../model/incident.ts";
import {
  alertSubjectOf,
  type AlertSubject,
  type Subscription,
  topicCovers,
  topicLabel,
} from "../../model/subscription.ts";
import { type Recipient, recipientAt } from "../../model/recipient.ts";
import type { Rules } from "../incidents/rights.ts";
import { alertsOnCause } from "../incidents/sources.ts";
import type { Routed, Update } from "./notice.ts";
import type { Settings } from "../../model/settings.ts";
import type { Pipeline } from "../../model/pipeline.ts";
import { ownershipOf } from "../incidents/ownership.ts";

/** One way in which an incident touches a pipeline. */
export interface Concern extends AlertSubject {
  /** `stopped`: it failed under an outside alert, or waits for that alert's hold. `held`: it waits for other runs. */
  role: "cause" | "stopped" | "held" | "at-risk" | "missed";
  /** For a cause: the task that failed, which may have owners of its own. */
  task?: string | undefined;
}

export interface Routing extends Rules {
  subscriptions: Subscription[];
}

/** As much of an incident as decides who hears of it. */
export interface Routable extends Pick<
  IncidentDetail,
  "id" | "kind" | "pipeline" | "alert" | "team" | "tags" | "partitions" | "held" | "escalatedTo"
> {
  task?: string;
  stopped?: Omit<NonNullable<IncidentDetail["stopped"]>, "waitingRuns"> | null;
  deadlines: Pick<IncidentDeadline, "pipeline" | "partition" | "state" | "raised">[];
}

export interface AlertRoute {
  recipient: Recipient;
  /** Empty for someone who hears only because it was escalated to them. */
  concerns: Concern[];
  /** Why a direct message came to this person. */
  why: string | undefined;
  /** They answer for the cause, rather than just follow it. */
  responsible: boolean;
  /** In a pipeline's own channel: the owners who may be pinged there, and over what. */
  owners: Map<string, Concern[]>;
}

export function concernsOf(incident: Routable, catalog: Catalog): Concern[] {
  const concern = (role: Concern["role"], run: AlertSubject): Concern => ({
    role,
    ...alertSubjectOf(catalog, run),
  });
  const partitions = incident.partitions.length > 0 ? incident.partitions : [""];
  const { pipeline, task, team, stopped } = incident;
  const { name, labels, holds } = incident.alert ?? {};
  const outside = name !== undefined && { team, alert: { name, labels: labels!, holds: holds! } };
  return [
    ...partitions.map((partition) => ({ ...concern("cause", { pipeline, partition }), task, ...outside })),
    ...(stopped ? [...stopped.failed, ...stopped.waiting] : []).map((run) => concern("stopped", run)),
    ...incident.held.map((run) => concern("held", run)),
    ...incident.deadlines
      .filter(({ state, raised }) => state === "missed" || (state === "open" && raised))
      .map((deadline) => concern(deadline.state === "missed" ? "missed" : "at-risk", deadline)),
  ];
}

/** The deadlines of the pipelines and partitions that these concerns are about. */
export function deadlinesFor(concerns: Concern[], deadlines: IncidentDeadline[]): IncidentDeadline[] {
  if (deadlines.length === 0) return [];
  const keyOf = ({ pipeline, partition }: AlertSubject): string => `${pipeline}\n${partition}`;
  const keys = new Set(concerns.map(keyOf));
  return deadlines.filter((deadline) => keys.has(keyOf(deadline)));
}

/** Everyone these concerns should reach, by address: each once, however many ways it concerns them. */
export function routesOf(
  { catalog, settings, subscriptions }: Routing,
  { kind, escalatedTo }: Pick<Routable, "kind" | "escalatedTo">,
  concerns: Concern[],
): Map<string, AlertRoute> {
  const routes = new Map<string, AlertRoute>();
  const add = (address: string, over: Concern[], why?: string, responsible = false): AlertRoute => {
    if (!routes.has(address))
      routes.set(address, {
        recipient: recipientAt(address),
        concerns: [],
        why,
        responsible,
        owners: new Map(),
      });
    const route = routes.get(address)!;
    for (const concern of over) route.concerns.push(concern);
    route.why ??= why;
    route.responsible ||= responsible;
    return route;
  };
  const failure = alertsOnCause({ kind });
  const causes = concerns.filter(({ role }) => role === "cause");
  /** Those who are mentioned over the causes already, by channel. */
  const blamed = new Set<string>();
  const ownersOf = ([concern]: Concern[]): string[] =>
    concern ? ownershipOf({ catalog, settings }, concern).owners : [];

  for (const alike of groupedBy(concerns, ({ role, pipeline }) => `${role}\n${pipeline}`).values()) {
    const { role, pipeline, task, alert } = alike[0]!;
    const name = alert?.name ?? pipeline;
    if (role === "held") continue;
    const { owners, alerts } = ownershipOf({ catalog, settings }, alike[0]!);
    const channel = alerts.channel ?? settings.channels.alerts;
    if (role === "stopped") {
      // These join one by one, when a channel's message may be out already, so groups too are written to.
      for (const owner of owners) add(owner, alike, `you own ${name}`);
      for (const address of alerts.email) add(`mailto:${address}`, alike);
      if (alerts.channel) add(alerts.channel, alike);
      continue;
    }
    // The message goes where the failure is, or where the deadline is. A miss reaches that pipeline's own channel too.
    const announced = role === "missed" || role === (failure ? "cause" : "at-risk");
    // A group is mentioned in the channel if there is one, and otherwise its members are written to.
    const written = owners.filter((owner) => !(announced && channel) || recipientAt(owner).kind !== "group");
    const ofWhole = ownershipOf({ catalog, settings }, { ...alike[0]!, task: undefined }).owners;
    for (const owner of written) {
      const owned = ofWhole.includes(owner) ? name : `the task ${definedName(task!)} of ${name}`;
      add(owner, alike, `you own ${owned}`, role === "cause");
    }
    if (!announced) continue;
    for (const address of alerts.email) add(`mailto:${address}`, alike);
    if (channel) {
      const { owners: mentioned } = add(channel, alike);
      for (const over of role === "cause" ? [alike] : [causes, alike]) {
        for (const owner of ownersOf(over)) {
          if (over === causes && blamed.has(`${channel} ${owner}`)) continue;
          if (over === causes) blamed.add(`${channel} ${owner}`);
          mentioned.set(owner, [...new Set([...(mentioned.get(owner) ?? []), ...over])]);
        }
      }
    } else if (owners.length === 0) {
      for (const admin of settings.admins)
        add(admin, alike, `${name} has no owners and no alerts channel`, role === "cause");
    }
  }

  for (const subscription of subscriptions) {
    const wanted = concerns.filter((concern) => {
      const needed = failure && concern.role !== "at-risk" && concern.role !== "missed" ? "failure" : "sla";
      return subscription.kinds.includes(needed) && topicCovers(subscription, concern);
    });
    if (wanted.length > 0)
      add(subscription.recipient, wanted, `you subscribe to ${topicLabel(subscription)}`);
  }
  for (const address of escalatedTo) add(address, [], "nobody had acknowledged it");
  return routes;
}

/** A channel cares about every deadline in danger, and anyone else about their own. */
function threatsTo({ recipient, concerns }: AlertRoute, threats: IncidentDeadline[]): IncidentDeadline[] {
  if (recipient.kind === "channel") return threats;
  const timed = concerns.filter(({ role }) => role === "at-risk" || role === "missed");
  return deadlinesFor(timed, threats);
}

/** Everyone who should hear, and everyone who has a message to keep up to date. */
export function route(update: Update): Routed[] {
  const { detail, ledger, catalog } = update;
  // Webhooks are kept out of `detail.escalatedTo`, which is shown.
  const webhooks = [...Object.keys(ledger.told), ...update.escalatingTo].filter(
    (address) => recipientAt(address).kind === "webhook",
  );
  const escalatedTo = [...detail.escalatedTo, ...webhooks];
  const routes = routesOf(update, { ...detail, escalatedTo }, concernsOf(detail, catalog));
  // A failed pipeline's own deadlines are left out: the failure has said enough.
  const threats = currentDeadlines(detail).filter(
    (deadline) => isThreatened(deadline) && (!alertsOnCause(detail) || deadline.pipeline !== detail.pipeline),
  );
  return [...new Set([...routes.keys(), ...Object.keys(ledger.told)])].map((address) => {
    const earlier = ledger.told[address];
    const subscriptions = (): Subscription[] =>
      update.subscriptions.filter((one) => one.recipient === address);
    const found =
      routes.get(address) ??
      (earlier?.concern &&
        routesOf({ ...update, subscriptions: subscriptions() }, detail, [earlier.concern]).get(address));
    // One warning each, however many deadlines come to be at risk one after another.
    const unwarned = found && !earlier?.warned ? threatsTo(found, threats) : [];
    return { recipient: recipientAt(address), route: found, earlier, unwarned };
  });
}

/** Who hears of a pipeline's trouble that is no incident: its owners, or else its channel, or else the admins. */
export function contactsOf({ admins, channels }: Settings, pipeline: Pipeline | undefined): string[] {
  if (pipeline?.owners.length) return pipeline.owners;
  const channel = pipeline?.alerts.channel ?? channels.alerts;
  return channel ? [channel] : admins;
}
