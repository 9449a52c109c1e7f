import type { View } from "@slack/web-api";
import { z } from "zod";
import { muteModal, type MuteForm } from "../../blocks/alerts/forms.ts";
import { mutedMessage, unmutedMessage } from "../../blocks/alerts/mutes.ts";
import { readMute } from "../../src/model/grammar/alerts.ts";
import { parseMoment } from "../../src/model/calendar/typed-dates.ts";
import { Refusal } from "../../src/model/errors.ts";
import { EVERYONE, isChannelId, type ListedMute } from "../../src/model/subscription.ts";
import { getIncident, mayHandle } from "../../src/operations/alerts/incidents.ts";
import {
  listMutes,
  mayMuteForEveryone,
  mute,
  unmute,
  type MuteRequest,
} from "../../src/operations/alerts/mutes.ts";
import type { Context, Feature, VerbContext } from "../toolkit/feature.ts";
import { asModal } from "../toolkit/answers.ts";
import { pipelineNames, recipientOf } from "./recipient.ts";

export async function muteForm(
  { services, actor, userId, channelId }: Context,
  filled: Pick<MuteForm, "topic" | "recipient"> & { channelId?: string },
): Promise<View> {
  const mayMute = await mayMuteForEveryone(services, actor, filled.topic);
  return muteModal({ userId, channelId, ...filled, mayMuteForEveryone: mayMute });
}

async function unmuteAndTell(context: VerbContext): Promise<void> {
  const { services, actor, userId, channelId } = context;
  const { topic = "*", recipient } = await typedMute(context);
  const remaining = (): Promise<ListedMute[]> =>
    listMutes(services, actor, { topic, recipients: [recipient, userId, channelId] });
  const ended = await unmute(services, actor, { topic, recipient }).catch(async (error: unknown) => {
    if (error instanceof Refusal && error.code === "not_found" && (await remaining()).length > 0) return [];
    throw error;
  });
  const isPublic = ended.length > 0 && recipient !== userId;
  // A person's own mutes are nobody else's business, and in a channel every button is offered.
  const left = isPublic
    ? (await remaining()).filter((one) => one.recipient !== userId).map((one) => ({ ...one, mayEnd: true }))
    : await remaining();
  await (isPublic ? context.announce : context.reply)(unmutedMessage(ended, userId, left));
}

async function muteAndTell(context: Context, request: MuteRequest): Promise<void> {
  const muted = await mute(context.services, context.actor, request);
  // An incident's own message shows that it is muted, and a second one would only add to the noise.
  const shownAlready = muted.scope === "incident" && context.typedAs !== "mention";
  const tell = muted.recipient === context.userId || shownAlready ? context.reply : context.announce;
  await tell(mutedMessage(muted));
}

/** In an incident's thread in a channel it means that incident: for everyone, if the person may decide that. */
async function typedMute(context: VerbContext): Promise<Partial<MuteRequest> & { recipient: string }> {
  const { words, services, timezone, about } = context;
  const isPipeline = await pipelineNames(context);
  const { audience, ...request } = readMute(words, isPipeline, services.clock.now(), timezone);
  if (!about || (request.topic && !/^(this|it)$/i.test(request.topic)))
    return { ...request, recipient: recipientOf(context, audience) };
  // If the incident is over, mute the pipeline instead: its next failure opens a new incident.
  const incident =
    about.incidentId === undefined ? undefined : await getIncident(services, context.actor, about.incidentId);
  const incidentId = incident?.resolvedAt ? undefined : incident?.id;
  const mayBeForAll = !audience && incidentId !== undefined && isChannelId(context.channelId);
  const forAll = mayBeForAll && (await mayHandle(services, context.actor, incidentId));
  const source = incident?.alert ? `alert:${incident.name}` : about.pipeline;
  const topic = incidentId === undefined ? source : `incident:${incidentId}`;
  return { topic, until: request.until, recipient: forAll ? EVERYONE : recipientOf(context, audience) };
}

export const muteFeature: Feature = {
  verbs: [
    {
      name: "mute",
      usage: "[pattern | team:x | tag:x | {partition}:y] [2h | until 9am] [here | everyone]",
      summary: "Hold back alerts for a while",
      async run(context) {
        const { topic, recipient, until } = await typedMute(context);
        if (topic ?? until) return muteAndTell(context, { topic: topic ?? "*", recipient, until });
        return context.openModal("Mute alerts", () => muteForm(context, { topic: undefined, recipient }));
      },
    },
    {
      name: "unmute",
      usage: "[pattern | team:x | tag:x | {partition}:y] [here | everyone]",
      summary: "End a mute early",
      run: unmuteAndTell,
    },
  ],
  actions: {
    async "mute.end"(context) {
      const ended = await unmute(context.services, context.actor, context.parsed(z.object({ id: z.int() })));
      if (context.surface === "home") return context.refreshHome(context.metadata);
      const answer = unmutedMessage(ended, context.userId);
      if (context.surface === "modal") return context.updateModal(asModal("Unmute", answer));
      await (context.surface === "message" ? context.announce : context.replace)(answer);
    },
  },
  views: {
    async mute(context) {
      const { values, services, timezone, userId } = context;
      const { topic = values.text("topic") ?? "" } = z
        .object({ topic: z.string().optional() })
        .parse(context.metadata);
      const until = parseMoment(values.text("length") ?? "", services.clock.now(), timezone);
      await muteAndTell(context, { topic, until, recipient: values.text("recipient") ?? userId });
      await context.refreshHome();
    },
  },
};
