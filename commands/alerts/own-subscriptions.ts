import { subscriptionsMessage } from "../../blocks/alerts/subscriptions.ts";
import type { Message } from "../../src/model/message.ts";
import { listMutes } from "../../src/operations/alerts/mutes.ts";
import { listSubscriptions } from "../../src/operations/alerts/subscriptions.ts";
import type { Context } from "../toolkit/feature.ts";

export async function ownSubscriptions({ services, actor, userId, channelId }: Context): Promise<Message> {
  const recipients = [userId, channelId];
  const { subscriptions } = await listSubscriptions(services, actor, recipients);
  return subscriptionsMessage({ subscriptions, mutes: await listMutes(services, actor, { recipients }) });
}
