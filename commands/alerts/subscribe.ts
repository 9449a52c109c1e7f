import type { View } from "@slack/web-api";
import { z } from "zod";
import { subscribeModal, type SubscribeForm } from "../../blocks/alerts/forms.ts";
import { strayWordQuestion, subscribedMessage } from "../../blocks/alerts/subscriptions.ts";
import { INVITE } from "../../blocks/environment.ts";
import type { Message } from "../../src/model/message.ts";
import { readSubscription, type TypedRequest } from "../../src/model/grammar/alerts.ts";
import { editMetadata } from "../../src/model/edits.ts";
import { Refusal } from "../../src/model/errors.ts";
import { ALERT_KINDS, DEFAULT_ALERT_KINDS, isChannelId } from "../../src/model/subscription.ts";
import {
  listSubscriptions,
  subscribe,
  type SubscribeRequest,
} from "../../src/operations/alerts/subscriptions.ts";
import { directoryOf } from "../../src/platform/slack/directory.ts";
import type { Context, Feature } from "../toolkit/feature.ts";
import { ownSubscriptions, pipelineNames, recipientOf } from "./recipient.ts";
import { topicChoices } from "./topic-choices.ts";
import { coverageOf, parseTopic } from "../../src/model/grammar/topics.ts";

const kindsSchema = z.array(z.enum(ALERT_KINDS));

export function subscribeForm(context: Context, filled: Partial<SubscribeForm> = {}): View {
  const { services, userId, channelId } = context;
  const blank = { topics: [], kinds: DEFAULT_ALERT_KINDS, recipient: userId };
  const digestAt = services.project.settings.digest.at;
  return subscribeModal({ ...blank, userId, channelId, digestAt, ...filled });
}

async function confirmed(context: Context, request: SubscribeRequest): Promise<Message> {
  const { services, actor } = context;
  if (!(await directoryOf(services).canPostIn(request.recipient))) {
    throw new Refusal(
      "invalid",
      `Signalbox cannot post in that channel, so nothing was changed. Type "${INVITE}" there, then try again.`,
    );
  }
  const timezone = isChannelId(request.recipient) ? undefined : context.timezone;
  const result = await subscribe(services, actor, { ...request, timezone });
  return subscribedMessage({ ...result, digest: services.project.settings.digest });
}

export const subscribeFeature: Feature = {
  verbs: [
    {
      name: "subscribe",
      slash: true,
      usage: "[pattern | team:x | tag:x | {partition}:y] [failure sla success digest] [here]",
      summary: "Get alerts by direct message, or in this channel",
      async run(context) {
        const { words } = context;
        if (words.length === 0) return context.openModal("Subscribe to alerts", () => subscribeForm(context));
        const typed = readSubscription(words, await pipelineNames(context));
        const answer = await strayWordAnswer(context, typed);
        if (answer) return context.reply(answer);
        const { topics, kinds, audience } = typed;
        const recipient = recipientOf(context, audience);
        if (topics.length === 0 && kinds.join() === "digest") topics.push("*");
        if (topics.length > 0) return context.reply(await confirmed(context, { recipient, topics, kinds }));
        return context.openModal("Subscribe to alerts", () =>
          subscribeForm(context, { recipient, ...(kinds.length > 0 && { kinds }) }),
        );
      },
    },
  ],
  actions: {
    "subscribe.open": (context) =>
      context.openModal("Subscribe to alerts", async () => {
        const { services, actor, userId, value } = context;
        if (!value) return subscribeForm(context);
        const { subscriptions } = await listSubscriptions(services, actor, [userId]);
        const own = subscriptions.find(({ scope, target }) => scope === "pipeline" && target === value);
        return subscribeForm(context, {
          topics: [{ scope: "pipeline", target: value }],
          ...(own && { kinds: own.kinds, replaces: own.id }),
        });
      }),
    async "subscribe.swap"(context) {
      const { id, recipient, topic } = context.parsed(
        z.object({ id: z.int(), recipient: z.string(), topic: z.string() }),
      );
      const { subscriptions } = await listSubscriptions(context.services, context.actor, [recipient]);
      const kinds = subscriptions.find((one) => one.id === id)?.kinds;
      await context.replace(await confirmed(context, { recipient, topics: [topic], kinds, replaces: id }));
    },
    // In messages from before Undo took a stored list.
    async "subscribe.undo"(context) {
      const { topic, ...request } = context.parsed(
        z.object({ recipient: z.string(), topic: z.string(), kinds: kindsSchema }),
      );
      await context.replace(await confirmed(context, { ...request, topics: [topic] }));
    },
  },
  views: {
    async subscribe(context) {
      const { values } = context;
      const { replaces, recipient, seen } = editMetadata
        .extend({ replaces: z.int().optional(), recipient: z.string() })
        .parse(context.metadata);
      const request = {
        recipient: values.text("recipient") ?? recipient,
        topics: values.list("topics"),
        kinds: kindsSchema.parse(values.list("kinds")),
        replaces,
        seen,
      };
      await context.reply(await confirmed(context, request));
      await context.refreshHome();
    },
  },
  options: { "pick.topic": topicChoices },
};

const LISTING = /^(list|ls|show|mine|status|subscriptions?)$/i;
const ENDING = /^(stop|off|remove|delete|cancel|end|unsubscribe)$/i;
const HOW_OFTEN = /^(hourly|daily|nightly|weekly|monthly|summary|report)$/i;

/**
 * A subscription may name what does not exist yet, but a plain word that names nothing is more often an instruction.
 * Returns what was meant, or a question; nothing if the words are topics.
 */
async function strayWordAnswer(
  context: Context,
  { topics, kinds, audience }: TypedRequest,
): Promise<Message | undefined> {
  const catalog = await context.readCatalog();
  const strays = topics.filter((word) => {
    if (!/^\p{L}+$/u.test(word)) return false;
    const topic = parseTopic(catalog, word);
    const { matches, suggestion } = coverageOf(catalog, topic);
    if (matches.length > 0 || topic.target === "*") return false;
    // A lone typo is kept, and its reply offers the name that was meant.
    return !suggestion || topics.length > 1 || [LISTING, ENDING, HOW_OFTEN].some((known) => known.test(word));
  });
  const [stray] = strays;
  if (!stray) return undefined;
  const named = topics.filter((word) => !strays.includes(word));
  if (named.length === 0 && strays.some((word) => LISTING.test(word))) return ownSubscriptions(context);

  const place = audience && isChannelId(audience) ? `<#${audience}>` : audience;
  const command = (verb: string, words: string[]): string =>
    [verb, ...words.map((word) => (/\s/.test(word) ? `"${word}"` : word)), place].filter(Boolean).join(" ");
  const what = named.join(", ");
  const choices: [label: string, command: string][] = [];
  if (ENDING.test(stray)) {
    choices.push([
      what ? `Unsubscribe from ${what}` : "My subscriptions",
      command("unsubscribe", [...named, ...kinds]),
    ]);
  } else {
    if (HOW_OFTEN.test(stray))
      choices.push([`Daily digest${what && ` of ${what}`}`, command("subscribe", [...named, "digest"])]);
    if (what) choices.push([`Subscribe to ${what}`, command("subscribe", [...named, ...kinds])]);
  }
  const literal = strays.map((word) => `pipeline:${word}`);
  choices.push([
    `Follow ${strays.join(", ")} anyway`,
    command("subscribe", [...named, ...literal, ...kinds]),
  ]);
  return strayWordQuestion(stray, coverageOf(catalog, parseTopic(catalog, stray)).suggestion, choices);
}
