import { z } from "zod";
import {
  CAUSES,
  type Incident,
  type IncidentDetail,
  type IncidentSubjects,
} from "../../../model/incident.ts";
import { ALERT_KINDS, EVERYONE } from "../../../model/subscription.ts";
import {
  acknowledge,
  editIncident,
  failedRunsOf,
  getIncident,
  listIncidents,
} from "../../../operations/alerts/incidents.ts";
import { mute, unmute } from "../../../operations/alerts/mutes.ts";
import { listSubscriptions, subscribe, unsubscribe } from "../../../operations/alerts/subscriptions.ts";
import { route, type Route } from "../route.ts";
import { pagerDutyRoute } from "./pagerduty.ts";
import { runJson } from "../run-json.ts";
import { idOf, page } from "../fields.ts";
import { readMoment } from "../../../model/grammar/windows.ts";
import { outsideAlertRoutes } from "./outside-alerts.ts";

const topic = z
  .string()
  .describe("A pipeline pattern, team:name, tag:name, {partition}:key, alert:name or label:key=value");
const recipient = z.string().describe("A Slack user or channel id");
const kinds = z.array(z.enum(ALERT_KINDS));
const incident = z.looseObject({
  id: z.int(),
  kind: z.enum(["failure", "late", "outside"]),
  state: z.enum(["open", "acknowledged", "resolved"]),
  name: z.string().describe("Its pipeline's, or its outside alert's"),
  pipeline: z.string().describe("Empty for an outside alert"),
  task: z.string(),
  error: z.string(),
  cause: z.enum(CAUSES),
  note: z.string().nullable(),
  runs: z.int(),
  partitions: z.array(z.string()),
  subjects: z.array(z.string()).describe("What its ad hoc runs were about, if the pipeline has a subject"),
  openedAt: z.date(),
  resolvedAt: z.date().nullable(),
});
const addressed = z.looseObject({ id: z.int(), recipient, scope: z.string(), target: z.string() });
const subscription = addressed.extend({ kinds, matches: z.array(z.string()) });
const muted = addressed.extend({ endsAt: z.date() });

function withState(shown: Incident & Partial<IncidentSubjects>): object {
  const { failedOutright: _, ...found } = shown;
  return { ...found, state: found.resolvedAt ? "resolved" : found.acknowledgedAt ? "acknowledged" : "open" };
}

function detailJson({ run, deadlines, ...detail }: IncidentDetail): object {
  return {
    ...withState(detail),
    run: run ? runJson(run) : null,
    deadlines: deadlines.map((deadline) => ({ ...deadline, runId: String(deadline.runId) })),
  };
}

export const alertRoutes: Route[] = [
  ...outsideAlertRoutes,
  route({
    method: "get",
    path: "/v1/incidents",
    summary: "List incidents, open ones first",
    query: z.strictObject({
      topic: topic.optional(),
      state: z.enum(["open", "resolved"]).optional(),
      limit: page.limit.unwrap().default(100),
    }),
    reply: z.object({ incidents: z.array(incident) }),
    handle: async ({ services, actor, query }) => ({
      incidents: (await listIncidents(services, actor, query)).map(withState),
    }),
  }),
  route({
    method: "get",
    path: "/v1/incidents/:id",
    summary: "Read an incident, with what it holds up and its deadlines",
    reply: incident,
    handle: async ({ services, actor, params }) => ({
      ...detailJson(await getIncident(services, actor, idOf(params.id, "incident"))),
      failedRunIds: (await failedRunsOf(services, actor, idOf(params.id, "incident"))).map(String),
    }),
  }),
  route({
    method: "post",
    path: "/v1/incidents/:id/acknowledge",
    summary: "Acknowledge an incident, which stops its escalation",
    reply: z.object({
      outcome: z.enum(["acknowledged", "already-acknowledged", "already-resolved"]),
      incident,
    }),
    async handle({ services, actor, params }) {
      const result = await acknowledge(services, actor, idOf(params.id, "incident"));
      return { ...result, incident: detailJson(result.incident) };
    },
  }),
  route({
    method: "patch",
    path: "/v1/incidents/:id",
    summary: "Set an incident's cause or note, or close it",
    body: z.strictObject({
      cause: z.enum(CAUSES).optional(),
      note: z.string().optional(),
      close: z.boolean().optional(),
    }),
    reply: incident,
    handle: async ({ services, actor, params, body }) =>
      detailJson(await editIncident(services, actor, { id: idOf(params.id, "incident"), ...body })),
  }),
  route({
    method: "get",
    path: "/v1/subscriptions",
    summary: "List subscriptions and mutes",
    query: z.strictObject({ recipient: recipient.optional() }),
    reply: z.object({ subscriptions: z.array(subscription), mutes: z.array(muted) }),
    handle: ({ services, actor, query }) =>
      listSubscriptions(services, actor, query.recipient ? [query.recipient] : undefined),
  }),
  route({
    method: "post",
    path: "/v1/subscriptions",
    summary: "Subscribe a person or channel",
    body: z.strictObject({
      recipient,
      topics: z.array(topic).min(1),
      kinds: kinds.optional(),
      timezone: z.string().optional(),
    }),
    reply: z.object({ subscriptions: z.array(subscription), changed: z.boolean() }),
    handle: ({ services, actor, body }) => subscribe(services, actor, body),
  }),
  route({
    method: "delete",
    path: "/v1/subscriptions",
    summary: "End a subscription, or one of its kinds",
    query: z.strictObject({ recipient, topic, kind: z.enum(ALERT_KINDS).optional() }),
    reply: z.object({ ended: z.array(subscription) }),
    handle: async ({ services, actor, query: { recipient, topic, kind } }) => ({
      ended: await unsubscribe(services, actor, { recipient, topics: [topic], kinds: kind && [kind] }),
    }),
  }),
  route({
    method: "post",
    path: "/v1/mutes",
    summary: "Mute alerts for a while",
    body: z.strictObject({
      topic: topic.describe("A pipeline pattern, team:name, tag:name, {partition}:key or incident:id"),
      until: z.string().default("1h").describe("A length such as 2h, or a time"),
      recipient: recipient.default(EVERYONE),
    }),
    reply: muted,
    async handle({ services, actor, body }) {
      const { timezone } = services.project.settings.digest;
      const until = readMoment(body.until, services.clock.now(), timezone, "until");
      return mute(services, actor, { ...body, until });
    },
  }),
  route({
    method: "delete",
    path: "/v1/mutes",
    summary: "End a mute early",
    query: z.strictObject({ topic, recipient: recipient.default(EVERYONE) }),
    reply: z.object({ ended: z.array(muted) }),
    handle: async ({ services, actor, query }) => ({ ended: await unmute(services, actor, query) }),
  }),
  pagerDutyRoute,
];
