import { z } from "zod";
import { muteModal } from "../../blocks/alerts/forms.ts";
import { subscriptionsMessage, unsubscribedMessage } from "../../blocks/alerts/subscriptions.ts";
import { readSubscription } from "../../src/alerts/typed-request.ts";
import { Refusal } from "../../src/model/errors.ts";
import { listSubscriptions, unsubscribe } from "../../src/operations/subscriptions.ts";
import type { ActionContext, Context, Feature } from "../../src/slack/feature.ts";
import { pipelineNames, recipientOf } from "./recipient.ts";
import { subscribeForm } from "./subscribe.ts";

async function showSubscriptions({ services, actor, userId, channelId, reply }: Context): Promise<void> {
  await reply(subscriptionsMessage(await listSubscriptions(services, actor, [userId, channelId])));
}

async function changeSubscription(context: ActionContext): Promise<void> {
  const { services, actor, userId } = context;
  const schema = z.object({ id: z.int(), recipient: z.string(), choice: z.enum(["edit", "mute", "end"]) });
  const { id, recipient, choice } = context.parsed(schema);
  if (choice === "end") {
    const ended = await unsubscribe(services, actor, { recipient, id });
    return context.surface === "home" ? context.refreshHome() : context.replace(unsubscribedMessage(ended));
  }
  await context.openModal(choice === "edit" ? "Change subscription" : "Mute alerts", async () => {
    const found = (await listSubscriptions(services, actor, [recipient])).subscriptions.find(
      (one) => one.id === id,
    );
    if (!found) throw new Refusal("not_found", "That subscription has been ended.");
    return choice === "edit"
      ? subscribeForm(context, { topics: [found], kinds: found.kinds, recipient, replaces: id })
      : muteModal({ topic: found, userId, channelId: recipient, recipient });
  });
}

export const subscriptionsFeature: Feature = {
  verbs: [
    {
      name: "subscriptions",
      summary: "Your subscriptions and mutes, and this channel's",
      run: showSubscriptions,
    },
    {
      name: "unsubscribe",
      usage: "[pattern | team:x | market:y | all] [kinds] [here]",
      summary: "End a subscription, or some of its kinds",
      async run(context) {
        const { topics, kinds, audience } = readSubscription(context.words, await pipelineNames(context));
        if (topics.length + kinds.length === 0) return showSubscriptions(context);
        const request = {
          recipient: recipientOf(context, audience),
          topics: topics.length > 0 ? topics : ["*"],
          kinds,
        };
        await context.reply(unsubscribedMessage(await unsubscribe(context.services, context.actor, request)));
      },
    },
  ],
  actions: { "subscription.change": changeSubscription },
};
