import type { ModalView, RadioButtons } from "@slack/web-api";
import { HOUR } from "../../src/model/clock.ts";
import { durationText, firstLine } from "../../src/model/text/words.ts";
import { type FieldText, seenIn } from "../../src/model/edits.ts";
import { CAUSE_LABELS, CAUSES, type Incident } from "../../src/model/incident.ts";
import {
  EVERYONE,
  isChannelId,
  topicLabel,
  topicText,
  type AlertKind,
  type Mute,
  type Topic,
  ALERT_KINDS,
} from "../../src/model/subscription.ts";
import { slash } from "../environment.ts";
import { checkboxes, input, modal, search, select, textBox, searchMany } from "../forms.ts";
import { type Choice, context, LONGEST_OPTION, option, section } from "../layout.ts";
import { bold, code, md } from "../text.ts";
import { causeText, WHAT_HAPPENED } from "./incident-lines.ts";
import { topicName } from "./subscriptions.ts";
import { partitionWord } from "../../src/model/partition.ts";

export function topicChoice(topic: Topic, description?: string): Choice {
  const label = topicLabel(topic);
  const plain = topic.scope === "pipeline" && topic.target !== "*";
  return {
    label: plain ? label : label.replace(/^./, (first) => first.toUpperCase()),
    value: topicText(topic),
    description,
  };
}

function radios(choices: Choice[], initial: string): RadioButtons {
  const options = choices.map(option);
  return { type: "radio_buttons", options, initial_option: options.find(({ value }) => value === initial) };
}

const KIND_LABELS: Record<AlertKind, string> = {
  failure: "Failures",
  sla: "Deadlines",
  success: "Successes",
  digest: "Daily digest",
};

export const kindsAsText = (kinds: AlertKind[] = []): FieldText => ({
  kinds: kinds
    .toSorted()
    .map((kind) => KIND_LABELS[kind])
    .join(", "),
});

export interface SubscribeForm {
  topics: Topic[];
  kinds: AlertKind[];
  userId: string;
  /** The channel that the form was opened from, if it was. */
  channelId: string;
  recipient: string;
  digestAt: string;
  /** The subscription being changed. */
  replaces?: number | undefined;
}

export function subscribeModal(form: SubscribeForm): ModalView {
  const { topics, kinds, userId, channelId, recipient, digestAt, replaces } = form;
  const initial = topics
    .map((topic) => topicChoice(topic))
    .filter(({ value }) => value.length <= LONGEST_OPTION);
  const descriptions: Record<AlertKind, string> = {
    failure: "It failed, or a failure upstream blocks it",
    sla: "When one is at risk, and if it is missed",
    success: "Those close together come as one message",
    digest: `A summary of these, at ${digestAt}`,
  };
  const kindChoices = ALERT_KINDS.map((value) => ({
    value,
    label: KIND_LABELS[value],
    description: descriptions[value],
  }));
  const destinations = [
    { value: userId, label: "Me, by direct message" },
    { value: channelId, label: "This channel" },
  ];
  return modal({
    title: replaces ? "Change subscription" : "Subscribe to alerts",
    callbackId: "subscribe",
    submit: replaces ? "Save" : "Subscribe",
    metadata: { replaces, recipient, seen: replaces && seenIn(kindsAsText(kinds)) },
    blocks: [
      input("topics", `Pipelines, teams or ${partitionWord()}s`, searchMany("pick.topic", initial), {
        hint: "Or type a pattern, such as ingest-*. Patterns and teams also cover pipelines added later.",
      }),
      input("kinds", "Tell me about", checkboxes(kindChoices, kinds)),
      !replaces && isChannelId(channelId) && input("recipient", "Send to", radios(destinations, recipient)),
      !replaces &&
        context(md`Quicker next time: ${code(slash("subscribe", "team:analytics failure digest"))}`),
    ],
  });
}

export interface MuteForm {
  topic: Pick<Mute, "scope" | "target"> | undefined;
  userId: string;
  channelId: string;
  recipient: string;
  mayMuteForEveryone: boolean;
}

export function muteModal({ topic, userId, channelId, recipient, mayMuteForEveryone }: MuteForm): ModalView {
  const lengths = [1, 2, 4, 8, 24, 72, 168].map((hours) => ({
    label: durationText(hours * HOUR),
    value: `${hours}h`,
  }));
  const audiences: Choice[] = [{ value: userId, label: "Only me" }];
  if (isChannelId(channelId)) audiences.push({ value: channelId, label: "This channel" });
  if (mayMuteForEveryone)
    audiences.push({ value: EVERYONE, label: "Everyone", description: "Also holds back escalation" });
  const chosen = audiences.some(({ value }) => value === recipient) ? recipient : userId;
  return modal({
    title: "Mute alerts",
    callbackId: "mute",
    submit: "Mute",
    metadata: { topic: topic && topicText(topic) },
    blocks: [
      topic
        ? section(md`Mute ${topicName(topic)}.`)
        : input("topic", `Pipeline, team or ${partitionWord()}`, search("pick.topic")),
      input("length", "For how long", select(lengths, "1h")),
      input("recipient", "For whom", radios(audiences, chosen)),
      context("Messages still update. If it is not fixed when the mute ends, you hear again."),
    ],
  });
}

export function reviewAsText({ cause, note }: Partial<Pick<Incident, "cause" | "note">>): FieldText {
  return { cause: cause && CAUSE_LABELS[cause], note: note ?? undefined };
}

export function reviewModal(incident: Incident, closes = false): ModalView {
  const { id, kind, name, cause, note, resolvedAt } = incident;
  const causes = CAUSES.map((value) => ({ value, label: CAUSE_LABELS[value] }));
  const noteBox = textBox({
    initial: note ?? undefined,
    multiline: true,
    placeholder: "What happened, and what fixed it",
  });
  const closing = {
    value: "close",
    label: "Close this incident",
    description: "For one that will not recover. Its runs stay as they are.",
  };
  return modal({
    title: "Cause and note",
    callbackId: "incident.review",
    submit: "Save",
    metadata: { id, seen: seenIn(reviewAsText({ cause, note })) },
    blocks: [
      section(md`${bold(name)} ${WHAT_HAPPENED[kind]}: ${firstLine(causeText(incident))}`),
      input("cause", "Cause", select(causes, cause), { hint: "Reports count incidents by cause." }),
      input("note", "Note", noteBox, { optional: true }),
      !resolvedAt &&
        input("close", "Close", checkboxes([closing], closes ? ["close"] : []), { optional: true }),
    ],
  });
}
