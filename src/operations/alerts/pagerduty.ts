// PagerDuty's v3 webhooks, which bring back what the person who was paged did.
import { createHmac, timingSafeEqual } from "node:crypto";
import { z } from "zod";
import { settingsOf } from "../../alerts/notify/connections.ts";
import { findStored } from "../../alerts/tables/incidents/incidents.ts";
import { resolveConnection } from "../../definitions/connections.ts";
import { Refusal } from "../../model/errors.ts";
import { pageIn } from "../../model/escalation.ts";
import { tryParseJson } from "../../model/json.ts";
import type { Settings } from "../../model/settings.ts";
import { firstLine } from "../../model/text/words.ts";
import type { Services } from "../../services.ts";
import { acknowledge } from "./incidents.ts";

/** Resolving it there only acknowledges it here, since the cause may well remain. Signalbox's own events come back too, with no user. */
const personsAnswer = z.object({
  event: z.object({
    event_type: z.enum(["incident.acknowledged", "incident.resolved"]),
    agent: z.object({ type: z.enum(["user_reference", "user"]), summary: z.string().nullish() }),
    data: z.object({ incident_key: z.string().nullish(), title: z.string().nullish() }),
  }),
});

/** While a secret is being rotated, the header holds a signature for each. */
function isSigned(body: Buffer, header: string, secret: string): boolean {
  const expected = Buffer.from(`v1=${createHmac("sha256", secret).update(body).digest("hex")}`);
  return header
    .split(",")
    .map((signature) => Buffer.from(signature.trim()))
    .some((signature) => signature.length === expected.length && timingSafeEqual(signature, expected));
}

/** Says whether it acknowledged an incident. Any other event is taken too, since PagerDuty switches off a webhook that refuses. */
export async function receivePagerDuty(services: Services, body: Buffer, signature = ""): Promise<boolean> {
  const { db, engine, env } = services;
  async function signs({ connections }: Settings, name: string): Promise<boolean> {
    const { type, webhookSecret } = connections[name]!;
    if (type !== "pagerduty" || webhookSecret === undefined) return false;
    const only = { connections: { [name]: { type, webhookSecret } } };
    const found = await resolveConnection(only, name, env, () => {}).catch((err: unknown) => {
      services.log.warn({ err }, "A PagerDuty webhook cannot be checked");
    });
    return !!found?.webhookSecret && isSigned(body, signature, (found.webhookSecret as string).trim());
  }
  const catalog = await engine.catalog();
  const projects = new Set([undefined, ...[...catalog.pipelines.values()].map(({ project }) => project)]);
  const signers: { project: string | undefined; name: string }[] = [];
  for (const project of projects) {
    const settings = await settingsOf(services, db, project);
    for (const name of Object.keys(settings.connections))
      if (await signs(settings, name)) signers.push({ project, name });
  }
  if (signers.length === 0)
    throw new Refusal("forbidden", "X-PagerDuty-Signature matches no pagerduty connection's webhookSecret.");

  const event = personsAnswer.safeParse(tryParseJson(body.toString())).data?.event;
  const about = pageIn(event?.data.incident_key ?? "") ?? pageIn(event?.data.title ?? "");
  if (!event || about?.installation !== catalog.installation) return false;
  const pages = (await findStored(db, about.incidentId))?.ledger.pages ?? {};
  const own = (project = services.project.name): string => project;
  const wasPaged = signers.some(
    ({ project, name }) => pages[name]?.round === about.round && own(pages[name].project) === own(project),
  );
  if (!wasPaged) return false;
  const id = `${firstLine(event.agent.summary?.replaceAll("\0", "") || "Someone", 80)} in PagerDuty`;
  return (await acknowledge(services, { kind: "system", id }, about.incidentId)).outcome === "acknowledged";
}
