import { z } from "zod";
import { receivePagerDuty } from "../../../operations/alerts/pagerduty.ts";
import { type Route, route } from "../route.ts";

export const pagerDutyRoute: Route = route({
  method: "post",
  path: "/v1/pagerduty",
  summary: "Take a signed PagerDuty webhook, which may acknowledge an incident",
  open: true,
  // The signature is over the very bytes.
  upload: "application/json",
  reply: z.object({ acknowledged: z.boolean() }),
  handle: async ({ services, body, header }) => ({
    acknowledged: await receivePagerDuty(services, body as Buffer, header("x-pagerduty-signature")),
  }),
});
