import { z } from "zod";
import { muteModal } from "../../blocks/alerts/forms.ts";
import { mutedMessage, unmutedMessage } from "../../blocks/alerts/mutes.ts";
import { readMute } from "../../src/alerts/typed-request.ts";
import { parseMoment } from "../../src/calendar/typed-dates.ts";
import { EVERYONE, isChannelId } from "../../src/model/subscription.ts";
import { mayHandle } from "../../src/operations/incidents.ts";
import { mute, unmute, type MuteRequest } from "../../src/operations/mutes.ts";
import type { Context, Feature, VerbContext } from "../../src/slack/feature.ts";
import { pipelineNames, recipientOf } from "./recipient.ts";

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
  const { audience, ...request } = readMute(
    words,
    await pipelineNames(context),
    services.clock.now(),
    timezone,
  );
  if (!about || (request.topic && !/^(this|it)$/i.test(request.topic)))
    return { ...request, recipient: recipientOf(context, audience) };
  const { incidentId, pipeline } = about;
  const forAll = !audience && incidentId !== undefined && isChannelId(context.channelId);
  return {
    until: request.until,
    topic: incidentId === undefined ? pipeline : `incident:${incidentId}`,
    recipient:
      forAll && (await mayHandle(services, context.actor, incidentId))
        ? EVERYONE
        : recipientOf(context, audience),
  };
}

export const muteFeature: Feature = {
  verbs: [
    {
      name: "mute",
      usage: "[pattern | team:x | market:y] [2h | until 9am] [here | everyone]",
      summary: "Hold back alerts for a while",
      async run(context) {
        const { topic, recipient, until } = await typedMute(context);
        if (topic ?? until) return muteAndTell(context, { topic: topic ?? "*", recipient, until });
        return context.openModal("Mute alerts", () => muteModal({ ...context, topic: undefined, recipient }));
      },
    },
    {
      name: "unmute",
      usage: "[pattern | team:x | market:y] [here | everyone]",
      summary: "End a mute early",
      async run(context) {
        const { topic = "*", recipient } = await typedMute(context);
        const ended = await unmute(context.services, context.actor, { topic, recipient });
        await (recipient === context.userId ? context.reply : context.announce)(
          unmutedMessage(ended, context.userId),
        );
      },
    },
  ],
  actions: {
    async "mute.end"(context) {
      const ended = await unmute(context.services, context.actor, context.parsed(z.object({ id: z.int() })));
      if (context.surface === "home") return context.refreshHome();
      await (context.surface === "message" ? context.announce : context.replace)(
        unmutedMessage(ended, context.userId),
      );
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
