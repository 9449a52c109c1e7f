import { subscriptionsOf } from "../../alerts/tables/subscriptions.ts";
import { type Actor, authorize, isListed } from "../../model/permissions.ts";
import { readerOf } from "../../alerts/notify/reader.ts";
import { routesOf, type Concern } from "../../alerts/notify/route.ts";
import { coverageOf, pipelinesIn } from "../../model/grammar/topics.ts";
import type { Reader } from "../../model/incident.ts";
import { isChannelId, type Subscription, PARTITION_SCOPE } from "../../model/subscription.ts";
import type { Services } from "../../services.ts";

/** How the open incidents stand to the actor, or with `shared` to a channel in which the actor shows them. */
export function readerFor(services: Services, actor: Actor, shared = false): Promise<Reader> {
  authorize(services.project.settings, actor, { kind: "read" });
  return readerOf(services, shared ? undefined : actor);
}

/** Why the recipient of these ended subscriptions will go on getting some of their alerts, if they will. */
export async function whyStillAlerted(
  services: Services,
  actor: Actor,
  ended: Subscription[],
): Promise<string | undefined> {
  const address = ended[0]?.recipient;
  if (!address) return undefined;
  const catalog = await services.engine.catalog();
  const concerns = ended.flatMap((one) => {
    const partition = one.scope === PARTITION_SCOPE ? (coverageOf(catalog, one).matches[0] ?? "") : "";
    const roles = one.kinds.flatMap((kind) =>
      kind === "failure" ? "cause" : kind === "sla" ? "missed" : [],
    );
    return pipelinesIn(catalog, one).flatMap(({ name: pipeline, team }) =>
      roles.map((role): Concern => ({ role, pipeline, team, partition })),
    );
  });
  const subscriptions = await subscriptionsOf(services.db, [address]);
  const routing = { catalog, settings: services.project.settings, subscriptions };
  const routes = routesOf(routing, { kind: "failure", escalatedTo: [] }, concerns);
  const route = routes.get(address);
  if (isChannelId(address))
    return route && (route.why ? "another of its subscriptions covers them" : "it is their alerts channel");
  const asMember = [...routes.values()].some(({ recipient, owners }) =>
    isListed(actor, [recipient.address, ...owners.keys()]),
  );
  return route?.why ?? (asMember ? "a group that you are in owns them" : undefined);
}
