import { type Actor, isAllowed, isListed } from "../../model/permissions.ts";
import type { IncidentView, Reader } from "../../model/incident.ts";
import { EVERYONE, topicCovers } from "../../model/subscription.ts";
import type { Services } from "../../services.ts";
import { changeOf, respondersOf, rightsOf } from "../incidents/rights.ts";
import { routableIncidents } from "../tables/incidents/lists.ts";
import { activeMutes, subscriptionsOf } from "../tables/subscriptions.ts";
import { muteOfCause, silencingMute } from "./mute.ts";
import { concernsOf, routesOf, type Concern, type Routable, type Routing } from "./route.ts";

/** Most pressing first. `affected`: no message goes to them, but it holds up something of theirs, or they operate all. */
const INTERESTS = ["escalated", "notified", "affected"] as const;

/** How an incident bears on a person, by the same routes that its messages take. */
function interestOf(
  routing: Routing,
  actor: Actor,
  incident: Routable,
  all: Concern[],
): { interest: IncidentView["interest"]; concerns: Concern[] } {
  const { catalog, settings, subscriptions } = routing;
  const reaching = [...routesOf(routing, incident, all).values()]
    .flatMap(({ recipient, concerns, owners }) => [[recipient.address, concerns] as const, ...owners])
    .filter(([address]) => isListed(actor, [address]));
  const concerns = reaching.flatMap(([, over]) => over);
  if (isListed(actor, incident.escalatedTo)) return { interest: "escalated", concerns };
  if (reaching.length > 0) return { interest: "notified", concerns };
  const followed = subscriptions.filter(({ kinds }) => kinds.join() !== "success");
  const theirs = all.filter(
    (concern) =>
      isListed(actor, catalog.pipelines.get(concern.pipeline)?.owners ?? []) ||
      followed.some((topic) => topicCovers(topic, concern)),
  );
  const affected = theirs.length > 0 || isAllowed(settings, actor, { kind: "operate" });
  return { interest: affected ? "affected" : undefined, concerns: theirs };
}

/** The open incidents as one person sees them. Without an actor, as a channel does: with every button. */
export async function readerOf(services: Services, actor?: Actor): Promise<Reader> {
  const { db, engine, clock, project } = services;
  const { settings } = project;
  const [catalog, open, mutes, subscriptions] = await Promise.all([
    engine.catalog(),
    routableIncidents(db),
    activeMutes(db, clock.now()),
    actor ? subscriptionsOf(db, [actor.id]) : [],
  ]);
  const routing = { catalog, settings, subscriptions };
  const viewOf = (stored: Routable): IncidentView => {
    const incident = { ...stored, tags: catalog.pipelines.get(stored.pipeline)?.tags };
    const shared = muteOfCause(mutes, EVERYONE, incident);
    if (!actor) return { mute: shared };
    const all = concernsOf(incident, catalog);
    const { interest, concerns } = interestOf(routing, actor, incident, all);
    const mute = silencingMute(mutes, actor.id, incident, concerns) ?? shared;
    const responders = respondersOf(routing, all);
    return { interest, mute, ...rightsOf(routing, actor, incident.pipeline, responders, mute) };
  };
  const incidents = new Map(open.map((incident) => [incident.id, viewOf(incident)]));
  const rankOf = (id: number): number => INTERESTS.indexOf(incidents.get(id)!.interest!);
  return {
    incidents,
    needed: open
      .filter(({ id }) => incidents.get(id)!.interest)
      .sort((a, b) => Number(a.acknowledged) - Number(b.acknowledged) || rankOf(a.id) - rankOf(b.id))
      .map(({ id }) => id),
    mayChange: (pipeline) => !actor || isAllowed(settings, actor, changeOf(catalog, pipeline)),
  };
}
