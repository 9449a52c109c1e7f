import type { SubscriptionChange } from "../../src/model/notices.ts";
import {
  EVERYONE,
  isAlertScope,
  isChannelId,
  topicLabel,
  topicText,
  type AlertKind,
  type Coverage,
  type ListedMute,
  type Mute,
  type Subscription,
  type Topic,
  PARTITION_SCOPE,
} from "../../src/model/subscription.ts";
import { slash } from "../environment.ts";
import {
  actions,
  type Block,
  type Blocks,
  button,
  context,
  flatten,
  headlined,
  LONGEST_BUTTON_VALUE,
  message,
  overflow,
  section,
} from "../layout.ts";
import type { Message } from "../../src/model/message.ts";
import {
  actorMention,
  bold,
  code,
  dateTime,
  join,
  lines,
  md,
  mention,
  type Mrkdwn,
  type Text,
} from "../text.ts";
import { verbButton } from "../run-buttons.ts";
import { andMore, count, plural, some } from "../../src/model/text/words.ts";
import { partitionWord } from "../../src/model/partition.ts";
import { isLabelKind } from "../../src/model/labels.ts";

const MOST_ROWS = 12;
const MOST_CONFIRMED = 5;

const KIND_WORDS: Record<AlertKind, string> = {
  failure: "failures",
  sla: "deadlines at risk or missed",
  success: "successes",
  digest: "the daily digest",
};

function kindsText(kinds: AlertKind[]): string {
  return some(kinds.map((kind) => KIND_WORDS[kind]));
}

/** A pattern goes in code marks, where its asterisks cannot be taken for bold. */
export function topicName(topic: Pick<Mute, "scope" | "target">): Mrkdwn {
  const label = topicLabel(topic);
  return label.includes("*") ? code(topicText(topic)) : bold(label);
}

export function coverageText({ scope, target, matches }: Topic & Coverage): string {
  if (isAlertScope(scope)) return "outside alerts";
  const noun = scope === PARTITION_SCOPE ? partitionWord() : "pipeline";
  if (matches.length === 0) return `matches no ${noun} yet`;
  return matches[0] === target ? noun : plural(matches.length, noun);
}

function coverageLine(subscription: Subscription & Coverage): Text | false {
  const { scope, target, matches, suggestion } = subscription;
  if (isAlertScope(scope)) return "That covers every outside alert that matches, from now on.";
  if (matches.length === 0) {
    const advice = suggestion
      ? md`Did you mean ${topicName(suggestion)}? If not, the subscription stays, for any added later.`
      : "It will cover any that is added later.";
    return md`⚠️ ${topicName(subscription)} ${coverageText(subscription)}. ${advice}`;
  }
  const open = isLabelKind(scope) || target.includes("*");
  return open && `That is ${coverageText(subscription)} today (${some(matches, 4)}), and any added later.`;
}

function coverageBlock(subscription: Subscription & Coverage, headline: Text): Block {
  const { id, recipient, suggestion } = subscription;
  const swap =
    suggestion &&
    button(
      `Use ${topicLabel(suggestion)}`,
      "subscribe.swap",
      { id, recipient, topic: topicText(suggestion) },
      { style: "primary" },
    );
  // After a likely typo, opening with "You are subscribed" would mislead.
  return section(lines([!suggestion && headline, coverageLine(subscription)]), swap);
}

export interface Confirmation {
  subscriptions: (Subscription & Coverage)[];
  changed: boolean;
  digest: { at: string; timezone: string };
}

export function subscribedMessage({ subscriptions, changed, digest }: Confirmation): Message {
  const { id, recipient, timezone } = subscriptions[0]!;
  const who = isChannelId(recipient) ? md`${mention(recipient)} is` : "You are";
  const headlineOf = (one: Subscription): Mrkdwn =>
    md`🔔 ${who} ${!changed && "already "}subscribed to ${topicName(one)}: ${kindsText(one.kinds)}.`;
  const kinds = subscriptions.flatMap((one) => one.kinds);
  const more = andMore(subscriptions.length - MOST_CONFIRMED);
  const noSla = subscriptions.every(
    ({ kinds: own, hasSla, matches }) => own.join() === "sla" && !hasSla && matches.length > 0,
  );
  const single = subscriptions.length === 1;
  return message(headlineOf(subscriptions[0]!), [
    subscriptions.slice(0, MOST_CONFIRMED).map((one) => coverageBlock(one, headlineOf(one))),
    more && section(more),
    noSla && section(md`⚠️ None of these has an ${code("sla")} yet, so there are no deadlines to hear of.`),
    context(
      join([
        !isChannelId(recipient) && "Sent to you as direct messages",
        (kinds.includes("failure") || kinds.includes("sla")) && "One message for each cause, kept up to date",
        kinds.includes("success") && "Successes close together come as one message",
        kinds.includes("digest") && `The digest comes at ${digest.at} (${timezone ?? digest.timezone})`,
      ]),
    ),
    actions(
      single && button("Change", "subscription.change", { id, recipient, choice: "edit" }),
      single && button("Unsubscribe", "subscription.change", { id, recipient, choice: "end" }),
      verbButton("All my subscriptions", "subscriptions"),
    ),
  ]);
}

/** `choices` are buttons that each do a command. */
export function strayWordQuestion(
  word: string,
  suggestion: Topic | undefined,
  choices: [label: string, command: string][],
): Message {
  const hint = suggestion && md` Did you mean ${topicName(suggestion)}?`;
  const question = md`❓ ${bold(word)} matches no pipeline yet, nor a team or ${partitionWord()}, so nothing has changed.${hint}`;
  return headlined(question, [
    context(
      md`The kinds of alert are ${code("failure")}, ${code("sla")}, ${code("success")} and ${code("digest")}, which is daily.`,
    ),
    actions(
      ...choices.map(
        ([label, command]) => command.length <= LONGEST_BUTTON_VALUE && verbButton(label, command),
      ),
    ),
  ]);
}

export function endAllQuestion(subscriptions: Subscription[]): Message {
  const { recipient } = subscriptions[0]!;
  const names = code(some(subscriptions.map(topicText), 10));
  const question = md`❓ There is no subscription to ${code("*")} itself. End those to ${names}?`;
  return headlined(question, [
    actions(
      button(`End all ${count(subscriptions.length)}`, "unsubscribe.all", { recipient }, { style: "danger" }),
      verbButton("Choose", "subscriptions"),
    ),
  ]);
}

/** `undoId` is that of the stored list of what was ended. `still` is why some of those alerts will go on. */
export function unsubscribedMessage(
  ended: Subscription[],
  undoId: string,
  still: string | undefined,
): Message {
  const { recipient } = ended[0]!;
  const who = isChannelId(recipient) ? mention(recipient) : "You";
  const rows = ended
    .slice(0, MOST_ROWS)
    .map((one) =>
      still
        ? md`🔕 Unsubscribed from ${topicName(one)}: ${kindsText(one.kinds)}.`
        : md`🔕 ${who} will no longer get ${kindsText(one.kinds)} for ${topicName(one)}.`,
    );
  const text = lines([
    ...rows,
    andMore(ended.length - MOST_ROWS),
    still && md`${who} will still get some of these alerts, because ${still}.`,
  ]);
  return message(rows[0]!, [section(text, button("Undo", "unsubscribe.undo", undoId))]);
}

export function channelChangeMessage(actor: string, changes: SubscriptionChange[]): Message {
  const headlineOf = (one: SubscriptionChange): Mrkdwn =>
    one.action === "subscribe"
      ? md`🔔 ${actorMention(actor)} subscribed this channel to ${topicName(one)}: ${kindsText(one.kinds)}.`
      : md`🔕 ${actorMention(actor)} unsubscribed this channel from ${topicName(one)}: ${kindsText(one.kinds)}.`;
  // When a subscription is replaced, the ended one comes last, and must not be cut.
  const shown = changes.length > MOST_ROWS ? [...changes.slice(0, MOST_ROWS - 1), changes.at(-1)!] : changes;
  return message(headlineOf(changes[0]!), [
    section(lines(shown.map(headlineOf))),
    context(andMore(changes.length - MOST_ROWS)),
  ]);
}

export function muteLine({ recipient, endsAt, ...topic }: Mute): Mrkdwn {
  const own = isChannelId(recipient) ? md`in ${mention(recipient)}` : "for you";
  const audience = recipient === EVERYONE ? "for everyone" : own;
  return md`🔕 ${topicName(topic)} is muted ${audience} until ${dateTime(endsAt)}.`;
}

export function muteRow(mute: ListedMute): Block {
  return section(muteLine(mute), (mute.mayEnd ?? true) && button("Unmute", "mute.end", { id: mute.id }));
}

export function muteRows(mutes: ListedMute[]): Blocks {
  return [
    mutes.slice(0, MOST_CONFIRMED).map(muteRow),
    context(andMore(mutes.length - MOST_CONFIRMED, "mute")),
  ];
}

/** A subscription's menu: the label of each choice. */
const MENU = { edit: "Change", mute: "Mute", end: "Unsubscribe" };

export interface FollowedTopics {
  subscriptions: (Subscription & Partial<Coverage>)[];
  mutes: ListedMute[];
}

export function subscriptionRows({ subscriptions, mutes }: FollowedTopics): Block[] {
  const rows = subscriptions.slice(0, MOST_ROWS).map((one) => {
    const { id, recipient, kinds, matches } = one;
    const text = lines([
      join([
        md`🔔 ${topicName(one)}`,
        isChannelId(recipient) && md`in ${mention(recipient)}`,
        matches?.length === 0 && "⚠️ matches nothing yet",
      ]),
      kindsText(kinds).replace(/^./, (first) => first.toUpperCase()),
    ]);
    const items = Object.entries(MENU).map(([choice, label]) => ({
      label,
      value: { id, recipient, choice },
    }));
    return section(text, overflow("subscription.change", items));
  });
  const rest = subscriptions.slice(MOST_ROWS).map(topicText);
  return flatten([
    rows.length > 0
      ? rows
      : section(
          `You have no subscriptions. Follow a pipeline, a team or a ${partitionWord()} to hear when it fails or runs late.`,
        ),
    rest.length > 0 &&
      context(md`And ${code(some(rest, 40))}. ${code(slash("pipelines", "unsubscribe <name>"))} ends one.`),
    muteRows(mutes),
    actions(
      button("Add subscription", "subscribe.open", undefined, {
        style: rows.length === 0 ? "primary" : undefined,
      }),
    ),
  ]);
}

export function subscriptionsMessage(following: FollowedTopics): Message {
  return message("Your subscriptions", [section(bold("Subscriptions")), subscriptionRows(following)]);
}
