import type { Catalog } from "../model/catalog.ts";
import { groupedBy } from "../model/group-by.ts";
import type { IncidentDeadline, IncidentDetail } from "../model/incident.ts";
import type { Settings } from "../model/settings.ts";
import { topicCovers, topicLabel, type AlertSubject, type Subscription } from "../model/subscription.ts";

/** One way in which an incident touches a pipeline. */
export interface Concern extends AlertSubject {
  role: "cause" | "held" | "at-risk" | "missed";
}

export interface Listener {
  concerns: Concern[];
  /** Why a direct message came to this person. */
  why: string | undefined;
}

export function transportOf(recipient: string): "email" | "webhook" | "channel" | "direct" {
  if (recipient.startsWith("mailto:")) return "email";
  if (/^https?:/i.test(recipient)) return "webhook";
  return /^[UWSD][A-Z0-9]+$/.test(recipient) ? "direct" : "channel";
}

function concernsOf(detail: IncidentDetail, catalog: Catalog): Concern[] {
  const concern = (
    role: Concern["role"],
    { pipeline, partition }: Pick<IncidentDeadline, "pipeline" | "partition">,
  ): Concern => {
    return { role, pipeline, partition, team: catalog.pipelines.get(pipeline)?.team };
  };
  const partitions = detail.partitions.length > 0 ? detail.partitions : [""];
  return [
    ...partitions.map((partition) => concern("cause", { pipeline: detail.pipeline, partition })),
    ...detail.held.map((run) => concern("held", run)),
    ...detail.deadlines
      .filter(({ state, raised }) => state === "missed" || (state === "open" && raised))
      .map((deadline) => concern(deadline.state === "missed" ? "missed" : "at-risk", deadline)),
  ];
}

/** The deadlines of the pipelines and partitions that these concerns are about. */
export function deadlinesFor(concerns: Concern[], deadlines: IncidentDeadline[]): IncidentDeadline[] {
  if (deadlines.length === 0) return [];
  const keyOf = ({ pipeline, partition }: Concern | IncidentDeadline): string => `${pipeline}\n${partition}`;
  const keys = new Set(concerns.map(keyOf));
  return deadlines.filter((deadline) => keys.has(keyOf(deadline)));
}

/** Everyone an incident should reach, each once, however many ways it concerns them. */
export function audienceOf(
  detail: IncidentDetail,
  subscriptions: Subscription[],
  catalog: Catalog,
  settings: Settings,
): Map<string, Listener> {
  const audience = new Map<string, Listener>();
  const add = (recipient: string, concerns: Concern[], why?: string): void => {
    const listener = audience.get(recipient);
    audience.set(recipient, {
      concerns: listener?.concerns.concat(concerns) ?? concerns,
      why: listener?.why ?? why,
    });
  };
  const failure = detail.kind === "failure";
  const concerns = concernsOf(detail, catalog);
  const groups = groupedBy(concerns, ({ role, pipeline }) => `${role}\n${pipeline}`);

  for (const group of groups.values()) {
    const { role, pipeline } = group[0]!;
    if (role === "held") continue;
    const { owners = [], alerts } = catalog.pipelines.get(pipeline) ?? {};
    const channel = alerts?.channel ?? settings.channels.alerts;
    // The message goes where the failure is, or where the deadline is. A miss reaches that pipeline's own channel too.
    const announced = role === "missed" || role === (failure ? "cause" : "at-risk");
    // Where the channel mentions a group, writing to each member as well would wake a whole team twice.
    const people = owners.filter((owner) => !(announced && channel) || !owner.startsWith("S"));
    for (const owner of people) add(owner, group, `you own ${pipeline}`);
    if (!announced) continue;
    for (const address of alerts?.email ?? []) add(`mailto:${address}`, group);
    if (channel) add(channel, group);
    else if (owners.length === 0) {
      for (const admin of settings.admins)
        add(admin, group, `${pipeline} has no owners and no alerts channel`);
    }
  }

  for (const subscription of subscriptions) {
    const wanted = concerns.filter((concern) => {
      const kind = failure && (concern.role === "cause" || concern.role === "held") ? "failure" : "sla";
      return subscription.kinds.includes(kind) && topicCovers(subscription, concern);
    });
    if (wanted.length > 0)
      add(subscription.recipient, wanted, `you subscribe to ${topicLabel(subscription)}`);
  }
  return audience;
}
