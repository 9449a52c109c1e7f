import { z } from "zod";
import { endAllQuestion, unsubscribedMessage } from "../../blocks/alerts/subscriptions.ts";
import { message } from "../../blocks/layout.ts";
import type { Message } from "../../src/model/message.ts";
import { readSubscription } from "../../src/model/grammar/alerts.ts";
import { Refusal } from "../../src/model/errors.ts";
import { groupedBy } from "../../src/model/group-by.ts";
import { topicText, type AlertKind } from "../../src/model/subscription.ts";
import {
  whyStillAlerted,
  listSubscriptions,
  subscribe,
  unsubscribe,
  type UnsubscribeRequest,
} from "../../src/operations/alerts/subscriptions.ts";
import { readDraft, saveDraft } from "../tables/requests.ts";
import type { ActionContext, Context, Feature, VerbContext } from "../toolkit/feature.ts";
import { muteForm } from "./mute.ts";
import { ownSubscriptions, pipelineNames, recipientOf } from "./recipient.ts";
import { subscribeForm } from "./subscribe.ts";

type Undo = { recipient: string; topics: string[]; kinds: AlertKind[] }[];

async function unsubscribed(
  { services, actor, userId }: Context,
  request: UnsubscribeRequest,
): Promise<Message> {
  const ended = await unsubscribe(services, actor, request);
  if (ended.length === 0) return message("There was nothing to unsubscribe from.");
  const undo: Undo = ended.map((one) => ({
    recipient: one.recipient,
    topics: [topicText(one)],
    kinds: one.kinds,
  }));
  const undoId = await saveDraft(services, userId, { undo });
  return unsubscribedMessage(ended, undoId, await whyStillAlerted(services, actor, ended));
}

async function undoUnsubscribe(context: ActionContext): Promise<void> {
  const { services, actor, userId, timezone } = context;
  const stored = await readDraft<{ undo?: Undo }>(services, userId, context.value);
  if (!stored?.draft.undo)
    throw new Refusal("not_found", "It is too late to undo that. Subscribe again instead.");
  for (const [, alike] of groupedBy(stored.draft.undo, ({ kinds }) => kinds.join())) {
    const request = { ...alike[0]!, topics: alike.flatMap(({ topics }) => topics) };
    await subscribe(services, actor, {
      ...request,
      timezone: request.recipient === userId ? timezone : undefined,
    });
  }
  await context.replace(await ownSubscriptions(context));
}

async function unsubscribeAsTyped(context: VerbContext): Promise<Message> {
  const { topics, kinds, audience } = readSubscription(context.words, await pipelineNames(context));
  if (topics.length + kinds.length === 0) return ownSubscriptions(context);
  const recipient = recipientOf(context, audience);
  if (topics.includes("*") && kinds.length === 0) {
    const { subscriptions } = await listSubscriptions(context.services, context.actor, [recipient]);
    const isUnclear = subscriptions.length > 1 && !subscriptions.some((one) => topicText(one) === "*");
    if (isUnclear) return endAllQuestion(subscriptions);
  }
  return unsubscribed(context, { recipient, topics: topics.length > 0 ? topics : ["all"], kinds });
}

async function changeSubscription(context: ActionContext): Promise<void> {
  const { services, actor } = context;
  const schema = z.object({ id: z.int(), recipient: z.string(), choice: z.enum(["edit", "mute", "end"]) });
  const { id, recipient, choice } = context.parsed(schema);
  if (choice === "end") {
    const answer = await unsubscribed(context, { recipient, id });
    return context.surface === "home" ? context.refreshHome(context.metadata) : context.replace(answer);
  }
  await context.openModal(choice === "edit" ? "Change subscription" : "Mute alerts", async () => {
    const { subscriptions } = await listSubscriptions(services, actor, [recipient]);
    const found = subscriptions.find((one) => one.id === id);
    if (!found) throw new Refusal("not_found", "That subscription has been ended.");
    return choice === "edit"
      ? subscribeForm(context, { topics: [found], kinds: found.kinds, recipient, replaces: id })
      : muteForm(context, { topic: found, channelId: recipient, recipient });
  });
}

export const subscriptionsFeature: Feature = {
  verbs: [
    {
      name: "subscriptions",
      summary: "Your subscriptions and mutes, and this channel's",
      run: async (context) => context.reply(await ownSubscriptions(context)),
    },
    {
      name: "unsubscribe",
      usage: "[pattern | team:x | tag:x | {partition}:y | all] [kinds] [here]",
      summary: "End a subscription, or some of its kinds",
      run: async (context) => context.reply(await unsubscribeAsTyped(context)),
    },
  ],
  actions: {
    "subscription.change": changeSubscription,
    "unsubscribe.undo": undoUnsubscribe,
    async "unsubscribe.all"(context) {
      const { recipient } = context.parsed(z.object({ recipient: z.string() }));
      await context.replace(await unsubscribed(context, { recipient, topics: ["all"] }));
    },
  },
};
