import { message } from "../../blocks/message.ts";
import type { Message } from "../../src/model/message.ts";
import { actorMention, mention } from "../../blocks/people.ts";
import { bold, md } from "../../blocks/text.ts";
import { Refusal } from "../../src/model/errors.ts";
import { acknowledge, type Acknowledgement, listIncidents } from "../../src/operations/alerts/incidents.ts";
import { bare } from "../../src/model/grammar/runs.ts";
import type { Verb, VerbContext } from "../toolkit/feature.ts";

/** Undefined if this acknowledgement was the one that counted. */
export function nothingToAcknowledge({ outcome, incident }: Acknowledgement): Message | undefined {
  const name = bold(incident.pipeline);
  if (outcome === "acknowledged") return undefined;
  return message(
    outcome === "already-resolved"
      ? md`✅ ${name} is already resolved, so there is nothing to acknowledge.`
      : md`👀 ${actorMention(incident.acknowledgedBy)} has already acknowledged ${name}.`,
  );
}

async function incidentMeant({ services, readCatalog, actor, words, about }: VerbContext): Promise<number> {
  const [topic, ...remark] = words.map(bare).filter((word) => !/^(incident|this|it|please|)$/i.test(word));
  if (topic && remark.length === 0 && /^#?\d{1,15}$/.test(topic)) return Number(topic.replace("#", ""));
  // In an incident's thread, "ack, looking now" is an acknowledgement with a remark.
  const isTopic = /[:*]/.test(topic ?? "") || (await readCatalog()).pipelines.has(topic?.toLowerCase() ?? "");
  if (about && !isTopic) {
    if (about.incidentId !== undefined) return about.incidentId;
    throw new Refusal("not_found", `There is no open incident about this run of ${about.pipeline}.`);
  }
  const open = await listIncidents(services, actor, { topic, state: "open", limit: 10 });
  if (open.length === 0)
    throw new Refusal("not_found", `There is no open incident${topic ? ` for ${topic}` : ""}.`);
  if (topic && open.length === 1) return open[0]!.id;
  const choices = open.map(({ id, pipeline }) => `"ack ${id}" for ${pipeline}`);
  throw new Refusal("invalid", `Say which incident: ${choices.join(", ")}.`);
}

export const ackVerb: Verb = {
  name: "ack",
  usage: "[incident number | pipeline]",
  summary: "Acknowledge an incident, so that it does not escalate",
  async run(context) {
    const result = await acknowledge(context.services, context.actor, await incidentMeant(context));
    const late = nothingToAcknowledge(result);
    if (late) return context.reply(late);
    const { id, pipeline } = result.incident;
    await context.announce(
      message(md`👀 ${mention(context.userId)} acknowledged ${bold(pipeline)} (incident ${id}).`),
    );
  },
};
