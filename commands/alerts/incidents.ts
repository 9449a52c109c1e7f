import { z } from "zod";
import { reviewModal } from "../../blocks/alerts/forms.ts";
import { incidentListMessage, markAllQuestion, MOST_COUNTED } from "../../blocks/alerts/incident-list.ts";
import { incidentMessage } from "../../blocks/alerts/incident.ts";
import { message } from "../../blocks/layout.ts";
import type { Message } from "../../src/model/message.ts";
import { actorMention, bold, md, mention } from "../../blocks/text.ts";
import { plural } from "../../src/model/text/words.ts";
import { editMetadata } from "../../src/model/edits.ts";
import { Refusal } from "../../src/model/errors.ts";
import { CAUSES } from "../../src/model/incident.ts";
import { EVERYONE, isChannelId } from "../../src/model/subscription.ts";
import {
  acknowledge,
  type Acknowledgement,
  editIncident,
  failedRunsOf,
  getIncident,
  listIncidents,
  mayHandle,
  type IncidentQuery,
  readerFor,
} from "../../src/operations/alerts/incidents.ts";
import { mark } from "../../src/operations/runs/change-run.ts";
import type { ActionContext, Context, Feature, Verb, VerbContext } from "../toolkit/feature.ts";
import { offerRerun } from "../runs/rerun-buttons.ts";
import { asModal, showPrivately } from "../toolkit/answers.ts";
import { askToMark } from "../runs/step-in.ts";
import { muteForm } from "./mute.ts";
import { bare } from "../../src/model/grammar/runs.ts";
import { outsideAlertActions } from "./outside-alerts.ts";

const target = z.object({ id: z.int() });
const HISTORY_WORDS = /^(all|resolved|recent|history)$/i;

async function ownIncidentMessage({ services, actor }: Context, id: number): Promise<Message> {
  const detail = await getIncident(services, actor, id);
  const reader = await readerFor(services, actor);
  const handles = !reader.incidents.has(id) && (await mayHandle(services, actor, id));
  const view = reader.incidents.get(id) ?? {
    mayRerun: detail.alert ? handles : reader.mayChange(detail.pipeline),
    mayHandle: handles,
  };
  return incidentMessage(detail, view);
}

async function incidentsAskedFor(context: Context, words: string[]): Promise<Message> {
  const { services, actor } = context;
  const history = words.some((word) => HISTORY_WORDS.test(word));
  const topic =
    words
      .filter((word) => !HISTORY_WORDS.test(word) && !/^(open|for)$/i.test(word))
      .join(":")
      .replace("::", ":") || undefined;
  const [, id] = /^#?(\d{1,15})$/.exec(topic ?? "") ?? [];
  if (id) return ownIncidentMessage(context, Number(id));
  const query: IncidentQuery = history ? { topic, limit: 8 } : { topic, state: "open", limit: MOST_COUNTED };
  const incidents = await listIncidents(services, actor, query);
  return incidentListMessage(incidents, topic, history, await readerFor(services, actor));
}

async function stillFailed({ services, actor }: ActionContext, id: number): Promise<number[]> {
  const runIds = await failedRunsOf(services, actor, id);
  if (runIds.length === 0)
    throw new Refusal(
      "conflict",
      "None of this incident's runs is failed now: each has been rerun or put right.",
    );
  return runIds;
}

async function acknowledgeIncident(context: ActionContext): Promise<void> {
  const result = await acknowledge(context.services, context.actor, context.parsed(target).id);
  const { incident } = result;
  const name = bold(incident.name);
  if (context.surface === "home") await context.refreshHome(context.metadata);
  const late = nothingToAcknowledge(result);
  if (late) return context.reply(late);
  if (context.surface === "modal")
    await context.updateModal(asModal("Incident", await ownIncidentMessage(context, incident.id)));
  if (context.surface === "private")
    await context.reply(message(md`👀 You acknowledged ${name}. Its escalation has stopped.`));
}

function openReview(context: ActionContext, id: number, closes = false): Promise<void> {
  return context.openModal("Cause and note", async () =>
    reviewModal(await getIncident(context.services, context.actor, id), closes),
  );
}

async function chooseFromMenu(context: ActionContext): Promise<void> {
  const { id, choice } = context.parsed(
    target.extend({ choice: z.enum(["mute", "mark", "review", "close"]) }),
  );
  if (choice === "review" || choice === "close") return openReview(context, id, choice === "close");
  if (choice === "mute") {
    const recipient = isChannelId(context.channelId) ? EVERYONE : context.userId;
    return context.openModal("Mute alerts", () =>
      muteForm(context, { topic: { scope: "incident", target: String(id) }, recipient }),
    );
  }
  const runIds = await stillFailed(context, id);
  if (runIds.length === 1) return askToMark(context, runIds[0]!, "succeeded");
  await context.reply(markAllQuestion(id, runIds));
}

async function markAll(context: ActionContext): Promise<void> {
  const { id, upTo } = context.parsed(target.extend({ upTo: z.int() }));
  // Runs that have failed since the question was asked were not part of it.
  const runIds = (await stillFailed(context, id)).filter((runId) => runId <= upTo);
  await Promise.all(
    runIds.map((runId) =>
      mark(context.services, context.actor, { runId, state: "succeeded", why: `Incident ${id}` }),
    ),
  );
  await context.dismiss();
  const marked = md`✅ <@${context.userId}> marked ${plural(runIds.length, "run")} of incident ${id} as succeeded.`;
  await context.announce(message(marked));
}

/** Undefined if this acknowledgement was the one that counted. */
function nothingToAcknowledge({ outcome, incident }: Acknowledgement): Message | undefined {
  const name = bold(incident.name);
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
  const choices = open.map(({ id, name }) => `"ack ${id}" for ${name}`);
  throw new Refusal("invalid", `Say which incident: ${choices.join(", ")}.`);
}

const ackVerb: Verb = {
  name: "ack",
  usage: "[incident number | pipeline]",
  summary: "Acknowledge an incident, so that it does not escalate",
  async run(context) {
    const result = await acknowledge(context.services, context.actor, await incidentMeant(context));
    const late = nothingToAcknowledge(result);
    if (late) return context.reply(late);
    const { id, name } = result.incident;
    await context.announce(
      message(md`👀 ${mention(context.userId)} acknowledged ${bold(name)} (incident ${id}).`),
    );
  },
};

export const incidentsFeature: Feature = {
  verbs: [
    {
      name: "incidents",
      usage: "[pattern | team:x | tag:x | {partition}:y | number] [all]",
      summary: "What is failing or late now",
      run: async (context) => context.reply(await incidentsAskedFor(context, context.words)),
    },
    ackVerb,
  ],
  actions: {
    ...outsideAlertActions,
    "incident.acknowledge": acknowledgeIncident,
    "incident.more": chooseFromMenu,
    "incident.mark": markAll,
    "incident.review": (context) => openReview(context, context.parsed(target).id),
    "incident.rerun": async (context) =>
      offerRerun(context, await stillFailed(context, context.parsed(target).id)),
    "incident.show": (context) =>
      showPrivately(context, "Incident", () => ownIncidentMessage(context, context.parsed(target).id)),
    "incident.list": (context) =>
      showPrivately(context, "Incidents", () => incidentsAskedFor(context, context.value.split(" "))),
  },
  views: {
    async "incident.review"({ services, actor, values, metadata }) {
      await editIncident(services, actor, {
        id: target.parse(metadata).id,
        cause: z.enum(CAUSES).parse(values.text("cause")),
        note: values.text("note") ?? "",
        close: values.list("close").length > 0,
        seen: editMetadata.parse(metadata).seen,
      });
    },
  },
};
