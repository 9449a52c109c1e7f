// A stand-in for PagerDuty's Events API v2 and v3 webhooks, written from its developer documentation.
import { createHmac } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingHttpHeaders } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { z } from "zod";

const common = { routing_key: z.string().length(32), dedup_key: z.string().min(1).max(255) };
const eventSchema = z.union([
  z.object({ ...common, event_action: z.enum(["acknowledge", "resolve"]) }),
  z.object({
    ...common,
    event_action: z.literal("trigger"),
    payload: z.strictObject({
      summary: z.string().min(1).max(1024),
      source: z.string().min(1),
      severity: z.enum(["critical", "error", "warning", "info"]),
      timestamp: z.iso.datetime({ offset: true }).optional(),
      component: z.string().optional(),
      group: z.string().optional(),
      class: z.string().optional(),
      custom_details: z.looseObject({}).optional(),
    }),
    links: z.array(z.object({ href: z.url(), text: z.string().optional() })).optional(),
  }),
]);

export interface PagerAlert {
  key: string;
  routingKey: string;
  title: string;
  status: "triggered" | "acknowledged" | "resolved";
}

export async function startPagerDuty() {
  const alerts: PagerAlert[] = [];
  /** Requests to any other path, which stands for a plain webhook. */
  const others: { headers: IncomingHttpHeaders; body: { event: string } }[] = [];
  const state = { busy: false };

  function enqueue(body: string): number {
    if (state.busy) return 429;
    const event = eventSchema.safeParse(JSON.parse(body)).data;
    if (!event || Buffer.byteLength(body) > 512_000) return 400;
    const { dedup_key: key, routing_key: routingKey } = event;
    const open = alerts.find(
      (one) => one.key === key && one.routingKey === routingKey && one.status !== "resolved",
    );
    // A trigger changes nothing about an open alert, and the others are dropped without one.
    if (event.event_action === "trigger") {
      if (!open) alerts.push({ key, routingKey, title: event.payload.summary, status: "triggered" });
    } else if (open) open.status = event.event_action === "resolve" ? "resolved" : "acknowledged";
    return 202;
  }

  const server = createServer(
    (request, response) =>
      void text(request).then((body) => {
        if (request.url === "/v2/enqueue") response.statusCode = enqueue(body);
        else others.push({ headers: request.headers, body: JSON.parse(body || "{}") });
        response.end(response.statusCode === 400 ? "Event object is invalid" : "{}");
      }),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    alerts,
    others,
    state,
    /** As for an incident made from an alert, it has no `incident_key`. */
    async sendWebhook(to: string, secrets: string[], alert: PagerAlert, agent = "user_reference") {
      const body = JSON.stringify({
        event: {
          event_type: "incident.acknowledged",
          resource_type: "incident",
          agent: { type: agent, summary: "On Call <!here>" },
          data: { type: "incident", status: "acknowledged", incident_key: null, title: alert.title },
        },
      });
      const signatures = secrets.map(
        (secret) => `v1=${createHmac("sha256", secret).update(body).digest("hex")}`,
      );
      const reply = await fetch(to, {
        method: "POST",
        headers: { "x-pagerduty-signature": signatures.join(",") },
        body,
      });
      return { status: reply.status, body: await reply.json() };
    },
    close() {
      server.closeAllConnections();
      server.close();
    },
  };
}
