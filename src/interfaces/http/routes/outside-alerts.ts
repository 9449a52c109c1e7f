import { z } from "zod";
import {
  alertmanagerGroup,
  datadogEvent,
  fromAlertmanager,
  fromDatadog,
  fromPlain,
  plainAlert,
} from "../../../alerts/outside/senders.ts";
import { liftHold, receiveAlert } from "../../../operations/alerts/outside-alerts.ts";
import { idOf } from "../fields.ts";
import { route, type Route } from "../route.ts";

const reply = z.object({
  outcome: z.enum(["accepted", "ignored"]).describe("A repeat is ignored, and so is one that was overtaken"),
});

export const outsideAlertRoutes: Route[] = [
  route({
    method: "post",
    path: "/v1/alerts",
    summary: "Say that an alert is firing or has resolved",
    body: plainAlert,
    reply,
    handle: ({ services, actor, body }) => receiveAlert(services, actor, (now) => fromPlain(body, now)),
  }),
  route({
    method: "post",
    path: "/v1/alerts/alertmanager",
    summary: "Take a group of alerts from Alertmanager or Grafana",
    body: alertmanagerGroup,
    reply,
    handle: ({ services, actor, body }) =>
      receiveAlert(services, actor, (now) => fromAlertmanager(body, now)),
  }),
  route({
    method: "post",
    path: "/v1/alerts/datadog",
    summary: "Take an alert from a Datadog monitor",
    body: datadogEvent,
    reply,
    handle: ({ services, actor, body }) => receiveAlert(services, actor, (now) => fromDatadog(body, now)),
  }),
  route({
    method: "post",
    path: "/v1/incidents/:id/lift",
    summary: "Lift an outside alert's hold, so that work starts although it fires",
    body: z.strictObject({ why: z.string().max(2000).optional() }),
    reply: z.object({ lifted: z.array(z.string()) }),
    handle: async ({ services, actor, params, body }) => ({
      lifted: (await liftHold(services, actor, idOf(params.id, "incident"), body.why)).alert!.holds,
    }),
  }),
];
