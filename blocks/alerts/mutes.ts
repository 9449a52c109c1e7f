import { EVERYONE, isChannelId, type Mute } from "../../src/model/subscription.ts";
import { button, context, section } from "../layout.ts";
import { message, type Message } from "../message.ts";
import { actorMention, mention } from "../people.ts";
import { code, join, md } from "../text.ts";
import { muteLine, topicName } from "./subscriptions.ts";

export function mutedMessage(mute: Mute): Message {
  const shared = mute.recipient === EVERYONE || isChannelId(mute.recipient);
  return message(muteLine(mute), [
    section(muteLine(mute), button("Unmute", "mute.end", { id: mute.id })),
    context(
      join([
        "Whatever is still wrong then alerts again",
        shared
          ? md`Muted by ${actorMention(mute.mutedBy)}`
          : md`Others still hear; add ${code("everyone")} to mute it for all`,
      ]),
    ),
  ]);
}

export function unmutedMessage(ended: Mute[], userId: string): Message {
  return message(md`🔔 ${mention(userId)} unmuted ${join(ended.slice(0, 20).map(topicName), ", ")}.`);
}
