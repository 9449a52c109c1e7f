import { z } from "zod";
import { connectionAddress, connectionAt, type EscalationStep, parseHours } from "../../model/escalation.ts";
import type { Settings } from "../../model/settings.ts";
import { connectionText, connectionUrl, noSuchConnection, type Resolved } from "../connections.ts";
import type { ReportProblem } from "../source.ts";
import * as field from "./fields.ts";

export const pagerDutyConnection = z.strictObject({
  type: z.literal("pagerduty"),
  routingKey: connectionText.describe("The integration key of an Events API v2 integration"),
  url: connectionUrl.optional().describe("https://events.pagerduty.com by default"),
  webhookSecret: connectionText.optional().describe("Of the webhook that brings acknowledgements back"),
});

export type PagerDutyConnection = Resolved<z.infer<typeof pagerDutyConnection>>;

const target = z.union([
  z
    .string()
    .refine(
      (to) => field.PERSON.test(to) || /^https?:\/\/\S+$/.test(to),
      `${field.PERSON_HINT} A webhook URL works too, and so does { connection: name }.`,
    ),
  z.strictObject({ connection: field.name }),
]);

export const escalationStep = z.strictObject({
  after: field.duration.describe("From the incident's opening"),
  to: field
    .listOf(target)
    .transform((all) => all.map((to) => (typeof to === "string" ? to : connectionAddress(to.connection)))),
  hours: field
    .readAs(parseHours, (typed) => `"${typed}" is not a span of the day. Write it like "22:00-07:00".`)
    .optional()
    .describe("The step is taken only between these times of day"),
  timezone: field.zone.optional().describe("Of the hours. By default the pipeline's, or else the digest's"),
});

/** Checks the connections that these steps name. */
export function checkEscalation(
  steps: EscalationStep[],
  settings: Pick<Settings, "connections">,
  report: ReportProblem,
): void {
  for (const [index, { to }] of steps.entries()) {
    for (const name of to.flatMap((address) => connectionAt(address) ?? [])) {
      const type = Object.hasOwn(settings.connections, name) ? settings.connections[name]?.type : undefined;
      const path = ["escalate", index, "to"];
      if (type === undefined) report(path, noSuchConnection(settings, name));
      else if (type !== "pagerduty" && type !== "http")
        report(path, `"${name}" has the type ${type}, but escalation needs pagerduty or http.`);
    }
  }
}
