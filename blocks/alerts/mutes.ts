import type { Button } from "@slack/web-api";
import type { IncidentView } from "../../src/model/incident.ts";
import {
  EVERYONE,
  isChannelId,
  topicLabel,
  type ListedMute,
  type Mute,
} from "../../src/model/subscription.ts";
import { button, context, message, section } from "../layout.ts";
import type { Message } from "../../src/model/message.ts";
import { actorMention, code, dateTime, join, md, mention, type Mrkdwn } from "../text.ts";
import { muteLine, muteRows, topicName, muteRow } from "./subscriptions.ts";

/** For an incident's own message or row. */
export function mutedNote({ recipient, endsAt }: Mute): Mrkdwn {
  const whose = recipient !== EVERYONE && (isChannelId(recipient) ? " here" : " for you");
  return md`🔕 Muted${whose} until ${dateTime(endsAt)}`;
}

/** If the mute covers more than this incident, the label says so, since a click ends all of it. */
export function unmuteButton({ mute, mayUnmute = true }: IncidentView): Button | undefined {
  if (!mute || !mayUnmute) return undefined;
  const label = mute.scope === "incident" ? "Unmute" : `Unmute ${topicLabel(mute)}`;
  return button(label, "mute.end", { id: mute.id });
}

export function mutedMessage(mute: Mute): Message {
  const shared = mute.recipient === EVERYONE || isChannelId(mute.recipient);
  return message(muteLine(mute), [
    muteRow(mute),
    context(
      join([
        "Whatever is still wrong then alerts again",
        mute.scope !== "incident" && mute.target !== "*" && "Other pipelines' missed deadlines still alert",
        shared
          ? md`Muted by ${actorMention(mute.mutedBy)}`
          : md`An escalation still reaches you · Owners can add ${code("everyone")} to mute it for all`,
      ]),
    ),
  ]);
}

/** `remaining` are the mutes that still cover some of what was asked for. */
export function unmutedMessage(ended: Mute[], userId: string, remaining: ListedMute[] = []): Message {
  const headline =
    ended.length > 0
      ? md`🔔 ${mention(userId)} unmuted ${join(ended.slice(0, 20).map(topicName), ", ")}.`
      : "That has no mute of its own, but it is muted:";
  return message(headline, [
    section(join([headline, ended.length > 0 && remaining.length > 0 && "Still muted:"], " ")),
    muteRows(remaining),
  ]);
}
