import { isChannelId } from "../../src/model/subscription.ts";
import type { Context } from "../toolkit/feature.ts";
import { subscriptionsMessage } from "../../blocks/alerts/subscriptions.ts";
import type { Message } from "../../src/model/message.ts";
import { listMutes } from "../../src/operations/alerts/mutes.ts";
import { listSubscriptions } from "../../src/operations/alerts/subscriptions.ts";

/** `here`, typed in a direct message, means the person. */
export function recipientOf({ userId, channelId }: Context, audience: string | undefined): string {
  if (audience === "here") return isChannelId(channelId) ? channelId : userId;
  return audience === undefined || audience === "me" ? userId : audience;
}

/** Lets a pipeline called `digest` or `here` be told from the keyword. */
export async function pipelineNames({ readCatalog }: Context): Promise<(word: string) => boolean> {
  const { pipelines } = await readCatalog();
  return (word) => pipelines.has(word.toLowerCase());
}

export async function ownSubscriptions({ services, actor, userId, channelId }: Context): Promise<Message> {
  const recipients = [userId, channelId];
  const { subscriptions } = await listSubscriptions(services, actor, recipients);
  return subscriptionsMessage({ subscriptions, mutes: await listMutes(services, actor, { recipients }) });
}
