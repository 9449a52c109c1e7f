// Each sender's payload, and the notification that it comes to. Senders add fields over time, so unknown ones are ignored.
import { z } from "zod";
import { Refusal } from "../../model/errors.ts";
import type { Labels, Notification } from "../../model/outside-alert.ts";
import { andMore, firstLine } from "../../model/text/words.ts";

const MOST_ALERTS_LISTED = 10;

const scalar = z.union([z.string(), z.number(), z.boolean()]).transform(String);
const labelSet = z
  .record(z.string(), scalar)
  .nullish()
  .transform((given): Labels => given ?? {});
const status = z
  .string()
  .trim()
  .toLowerCase()
  .pipe(z.enum(["firing", "resolved"]));
const instant = z.iso.datetime({ offset: true });
const optional = scalar.nullish();

const webUrl = (url: string | null | undefined): string | null =>
  url && /^https?:\/\/\S{1,1990}$/i.test(url) ? url : null;

export const plainAlert = z.strictObject({
  key: scalar.pipe(z.string().trim().min(1)).describe("The same for every call about one problem"),
  title: z.string().trim().min(1),
  status,
  text: z.string().nullish(),
  severity: optional,
  labels: labelSet,
  link: z.url({ protocol: /^https?$/ }).nullish(),
  at: instant
    .nullish()
    .describe("When it began or resolved, so that a call that is overtaken can be ignored"),
});

export function fromPlain(body: z.output<typeof plainAlert>, now: Date): Notification {
  const { key, title, text, severity } = body;
  const labels = { alertname: title, ...body.labels, ...(severity && { severity }) };
  return {
    sender: "the API",
    key,
    firing: body.status === "firing",
    at: body.at ? Date.parse(body.at) : +now,
    name: labels.alertname || title,
    text: `${title}\n${text ?? ""}`,
    labels,
    members: [labels],
    link: webUrl(body.link),
    runbook: null,
  };
}

const groupMember = z.looseObject({
  status,
  labels: labelSet,
  annotations: labelSet,
  startsAt: instant.nullish(),
  endsAt: instant.nullish(),
  generatorURL: z.string().nullish(),
});
type GroupMember = z.output<typeof groupMember>;

export const alertmanagerGroup = z.looseObject({
  groupKey: z.string().min(1),
  status,
  alerts: z.array(groupMember).min(1),
  groupLabels: labelSet,
  truncatedAlerts: z.int().nullish(),
  externalURL: z.string().nullish(),
  orgId: z.int().nullish().describe("Only Grafana sends it"),
});

function sharedBy([first, ...rest]: Labels[]): Labels {
  const shared = Object.entries(first!).filter(([name, value]) => rest.every((one) => one[name] === value));
  return Object.fromEntries(shared);
}

function memberLine({ labels, annotations }: GroupMember, shared: Labels): string {
  const own = Object.entries(labels).filter(([name]) => !Object.hasOwn(shared, name));
  const said = firstLine(annotations.summary ?? annotations.description ?? "");
  return [own.map((pair) => pair.join("=")).join(" "), said].filter(Boolean).join(": ");
}

/** The payload's own common labels count the alerts that have resolved too, so they are worked out from the rest. */
export function fromAlertmanager(body: z.output<typeof alertmanagerGroup>, now: Date): Notification {
  const firing = body.status === "firing";
  const current = body.alerts.filter((alert) => alert.status === body.status);
  const alerts = current.length > 0 ? current : body.alerts;
  const members = alerts.map((alert) => ({ ...body.groupLabels, ...alert.labels }));
  const labels = sharedBy(members);
  const { summary, description, runbook_url: runbook } = sharedBy(alerts.map((alert) => alert.annotations));
  const name = labels.alertname || Object.values(body.groupLabels).join(" ") || "A group of alerts";
  const listed = alerts.length > 1 ? alerts.slice(0, MOST_ALERTS_LISTED) : [];
  const unlisted = alerts.length + (body.truncatedAlerts ?? 0) - Math.max(1, listed.length);
  const lines = [
    summary || (description ? undefined : name),
    description,
    ...listed.map((alert) => memberLine(alert, labels)),
    andMore(unlisted),
  ];
  // An end that has not come is written as the year 1.
  const at = alerts.reduce(
    (latest, one) => Math.max(latest, Date.parse((firing ? one.startsAt : one.endsAt) ?? "") || 0),
    0,
  );
  return {
    sender: typeof body.orgId === "number" ? "Grafana" : "Alertmanager",
    key: `${body.orgId ?? ""} ${body.groupKey}`,
    firing,
    at: at || +now,
    name,
    text: lines.filter(Boolean).join("\n"),
    labels,
    members,
    link: webUrl(alerts[0]!.generatorURL) ?? webUrl(body.externalURL),
    runbook: webUrl(runbook),
  };
}

export const datadogEvent = z.looseObject({
  title: z.string().trim().min(1),
  body: optional,
  alert_id: optional,
  alert_scope: optional,
  alert_transition: optional,
  alert_type: optional,
  alert_priority: optional,
  tags: optional,
  link: optional,
  date: optional,
});

/** What the webhook in Datadog is set to send. Datadog fills in each variable. */
export const DATADOG_PAYLOAD = {
  title: "$EVENT_TITLE",
  body: "$TEXT_ONLY_MSG",
  alert_id: "$ALERT_ID",
  alert_scope: "$ALERT_SCOPE",
  alert_transition: "$ALERT_TRANSITION",
  alert_type: "$ALERT_TYPE",
  alert_priority: "$ALERT_PRIORITY",
  tags: "$TAGS",
  link: "$LINK",
  date: "$DATE",
};

/** As in `[P1] [Triggered on {host:db-1}] Host is down`. */
const DATADOG_TITLE =
  /^(?:\[P\d\] )?\[((?:Re-)?(?:Triggered|Warn|No data)|Recovered|Renotify)(?: on \{(.{0,2000}?)\})?\] ?/i;

const itemsOf = (list: string): string[] => list.split(",").flatMap((item) => item.trim() || []);

/** A monitor has one alert for each group that it watches. Datadog's default payload says which only in the title. */
export function fromDatadog(body: z.output<typeof datadogEvent>, now: Date): Notification {
  const [lead = "", saidInTitle, scopeInTitle = ""] = DATADOG_TITLE.exec(body.title) ?? [];
  const transition = body.alert_transition || saidInTitle;
  if (!transition) {
    throw new Refusal(
      "invalid",
      'This is not from a monitor: it has no "alert_transition". "signalbox datadog install" sets the payload.',
    );
  }
  const name = body.title.slice(lead.length) || body.title;
  const scope = itemsOf(body.alert_scope || scopeInTitle).sort();
  const tags = [...itemsOf(body.tags ?? ""), ...scope].flatMap((tag) => {
    const colon = tag.indexOf(":");
    return colon > 0 ? [[tag.slice(0, colon), tag.slice(colon + 1)] as const] : [];
  });
  const labels: Labels = {
    severity: /warn/i.test(`${transition} ${body.alert_type}`) ? "warning" : "critical",
    ...Object.fromEntries(tags),
    ...(body.alert_priority && { priority: body.alert_priority }),
    ...(body.alert_id && { monitor_id: body.alert_id }),
    alertname: name,
  };
  return {
    sender: "Datadog",
    key: `${body.alert_id || name} ${scope.join()}`,
    firing: !/^recovered/i.test(transition),
    at: Number(body.date) || +now,
    name,
    text: (body.body ?? "").replace(/%%%|@webhook-\S+/g, "").trim() || name,
    labels,
    members: [labels],
    link: webUrl(body.link),
    runbook: null,
  };
}
