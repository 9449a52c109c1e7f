// Escalation to a connection. The outbox holds only its name: its secrets are read at each send.
import { resolveConnection } from "../../definitions/connections.ts";
import { withInstallation } from "../../definitions/installation.ts";
import type { PagerDutyConnection } from "../../definitions/schemas/escalation-schema.ts";
import { credentialsOf } from "../../execution/jobs/http/endpoint.ts";
import type { HttpConnection } from "../../execution/jobs/http/settings.ts";
import { SECOND } from "../../model/clock.ts";
import type { Duty } from "../../model/duty.ts";
import { PermanentError } from "../../model/errors.ts";
import { connectionAt, type Page, pageKey } from "../../model/escalation.ts";
import { incidentState } from "../../model/incident.ts";
import { projectOf } from "../../model/release.ts";
import type { Settings } from "../../model/settings.ts";
import { clip } from "../../model/text/words.ts";
import { isTransient, requestBytes } from "../../platform/http-client.ts";
import { enqueueFor } from "../../platform/outbox/enqueue.ts";
import { transportDuty } from "../../platform/outbox/transport.ts";
import type { Sql } from "../../platform/storage/database.ts";
import { currentReleases } from "../../scheduler/tables/releases.ts";
import type { Services } from "../../services.ts";
import type { AlertWork } from "../work.ts";
import type { Notice, Update } from "./notice.ts";

const EVENTS_API = "https://events.pagerduty.com";
const ANSWER_WITHIN = 15 * SECOND;
const ACTIONS = { open: "trigger", acknowledged: "acknowledge", resolved: "resolve" } as const;

interface Call {
  project: string | undefined;
  connection: string;
  body: object;
}

/** The settings that a project's pipelines see; with no project, the installation's. */
export async function settingsOf(
  { project }: Services,
  sql: Sql,
  name: string | undefined,
): Promise<Settings> {
  if (name === undefined || name === project.name) return project.settings;
  const release = (await currentReleases(sql)).find((one) => one.project === name);
  return withInstallation(release?.settings ?? {}, project.settings);
}

/** The project of the pipeline that names this connection itself. A team's connections are the installation's. */
function projectNaming({ detail, catalog }: Update, address: string): string | undefined {
  const naming = [detail, ...(detail.stopped?.failed ?? []), ...detail.deadlines]
    .flatMap(({ pipeline }) => catalog.pipelines.get(pipeline) ?? [])
    .find((one) => (one.asWritten ?? one).alerts.escalate.some(({ to }) => to.includes(address)));
  return naming && projectOf(naming);
}

/** Brings PagerDuty's alert into step with the incident, and gives the events that this takes. */
function followIncident(update: Update, address: string, page: Page): { key: string; body: object }[] {
  const { detail, catalog, render, settings, escalatingTo } = update;
  const action = ACTIONS[incidentState(detail)];
  // Once resolved, only a step that comes due again pages again.
  const isOver = page.action === "resolve" && !escalatingTo.includes(address);
  if (action === page.action || isOver || (action === "trigger" && detail.mutedUntil)) return [];
  const event = (event_action: Page["action"]): { key: string; body: object } => {
    const key = pageKey(catalog.installation, detail.id, page.round);
    const about = event_action === "trigger" && render.incidentPage(detail, key, settings.slack.suffix);
    return { key, body: { event_action, dedup_key: key, ...about } };
  };
  const ending = action === "trigger" && page.action === "acknowledge" ? [event("resolve")] : [];
  if (action === "trigger") page.round++;
  page.action = action;
  return [...ending, event(action)];
}

export async function notifyConnections(work: AlertWork, update: Update, notices: Notice[]): Promise<void> {
  const { services, tx } = work;
  const { detail, ledger, render, settings, sequence } = update;
  for (const { recipient, earlier, news } of notices) {
    const { address } = recipient;
    const connection = connectionAt(address);
    if (connection === undefined) continue;
    const page = ((ledger.pages ??= {})[connection] ??= {
      project: projectNaming(update, address),
      round: 0,
    });
    const { project } = page;
    const item = (key: string, body: object): { key: string; to: string; payload: Call } => {
      return { key: `${key}:${address}`, to: connection, payload: { project, connection, body } };
    };
    if ((await settingsOf(services, tx, project)).connections[connection]?.type === "pagerduty") {
      // One row for each alert, so that a trigger which is being retried can never arrive after its resolve.
      const events = followIncident(update, address, page).map(({ key, body }) => item(key, body));
      await enqueueFor(services, tx, "PagerDuty", events, { newestOnly: true });
    } else if (!earlier || news.length > 0) {
      const body = render.incidentWebhook(detail, news, settings.slack.suffix);
      await enqueueFor(services, tx, "HTTP", [item(`incident:${detail.id}:${sequence}`, body)]);
    }
  }
}

interface Post {
  url: string;
  headers?: Record<string, string>;
  body: object;
}

function connectionDuty<Connection>(
  services: Services,
  name: string,
  postOf: (connection: Connection, body: object, key: string) => Post,
): Duty {
  async function send(call: Call, { key }: { key: string }): Promise<void> {
    const redactor = services.vault.redactor();
    const settings = await settingsOf(services, services.db, call.project);
    const found = await resolveConnection(settings, call.connection, services.env, (one) =>
      redactor.hide(one),
    );
    if (found.type !== name.toLowerCase())
      throw new PermanentError(`The connection "${call.connection}" is no longer for ${name}.`);
    const { url, headers, body } = postOf(found as Connection, call.body, key);
    const reply = await requestBytes(url, {
      method: "POST",
      headers: { "content-type": "application/json", ...headers },
      body: JSON.stringify(body),
      timeout: ANSWER_WITHIN,
    });
    if (reply.ok) return;
    const said = clip(redactor.text(reply.body.toString().replaceAll("\0", "")), 300);
    const problem = `The connection "${call.connection}" answered ${reply.status}. ${said}`.trim();
    throw isTransient(reply.status) ? new Error(problem) : new PermanentError(problem);
  }
  return transportDuty(services, { name, send });
}

export function connectionTransports(services: Services): Duty[] {
  return [
    connectionDuty(services, "PagerDuty", ({ url = EVENTS_API, routingKey }: PagerDutyConnection, body) => ({
      // PagerDuty shows its address with the path, and people paste it so.
      url: `${url.replace(/\/+$/, "").replace(/\/v2\/enqueue$/, "")}/v2/enqueue`,
      body: { routing_key: routingKey.trim(), ...body },
    })),
    connectionDuty(services, "HTTP", (connection: HttpConnection, body, key) => ({
      url: connection.url,
      headers: { "idempotency-key": key, ...credentialsOf(connection) },
      body,
    })),
  ];
}
