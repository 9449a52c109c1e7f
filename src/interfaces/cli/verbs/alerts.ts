import { some } from "../../../model/text/words.ts";
import { Refusal } from "../../../model/errors.ts";
import { CAUSES, type IncidentSummary } from "../../../model/incident.ts";
import {
  ALERT_KINDS,
  isAlertScope,
  topicText,
  type AlertKind,
  type Coverage,
  type Mute,
  type Subscription,
} from "../../../model/subscription.ts";
import { path, type Wire } from "../client.ts";
import { listing } from "../print.ts";
import type { CliVerb, VerbCall } from "../verb.ts";
import { heartbeatVerbs } from "./heartbeats.ts";
import { dropWindowKeyword } from "../../../model/grammar/windows.ts";

type Listed = Wire<IncidentSummary> & { state: string };
type Covered = Subscription & Coverage;

const TO = { "--to <id>": "the Slack user or channel" };

function incidentTable(incidents: Listed[], ifEmpty = ""): string {
  const rows = incidents.map(({ id, state, kind, name: own, subjects, task, runs, ...more }) => {
    const name = subjects.length > 0 ? `${own} (${some(subjects, 2).slice(0, 100)})` : own;
    return [id, state, kind, name, task, runs, more.openedAt, more.cause, more.error.slice(0, 100)];
  });
  const heading = ["ID", "STATE", "KIND", "PIPELINE", "TASK", "RUNS", "OPENED", "CAUSE", "ERROR"];
  return listing(heading, rows, ifEmpty);
}

function subscriptionTable(subscriptions: Covered[]): string {
  const rows = subscriptions.map((one) => {
    const hint = one.suggestion ? `; did you mean ${topicText(one.suggestion)}?` : "";
    return [
      one.recipient,
      topicText(one),
      one.kinds.join(" "),
      isAlertScope(one.scope) ? "outside alerts" : one.matches.length || `nothing yet${hint}`,
    ];
  });
  return listing(["TO", "TOPIC", "KINDS", "MATCHES"], rows, "No subscriptions.");
}

const muteText = (mute: Wire<Mute>): string =>
  `${topicText(mute)} is muted for ${mute.recipient} until ${mute.endsAt}.`;

function subscriptionOf({ words, options }: VerbCall): {
  recipient: string;
  topics: string[];
  kinds: AlertKind[];
} {
  if (typeof options.to !== "string")
    throw new Refusal("invalid", "Say whose subscription it is with --to, such as --to C0123ABCD.");
  const kindOf = (word: string): AlertKind | undefined =>
    ALERT_KINDS.find((kind) => kind === word.toLowerCase());
  const [first = "", ...rest] = words;
  return {
    recipient: options.to,
    topics: [first, ...rest.filter((word) => !kindOf(word))],
    kinds: rest.flatMap((word) => kindOf(word) ?? []),
  };
}

export const alertVerbs: CliVerb[] = [
  {
    name: "incidents",
    arguments: "[topic]",
    summary: "List what is failing or late",
    options: { "--all": "resolved ones too" },
    examples: ["incidents team:analytics --all"],
    async run({ api, words: [topic], options }) {
      const state = options.all ? undefined : "open";
      const data = await api.get<{ incidents: Listed[] }>("/v1/incidents", { topic, state });
      return { data, text: incidentTable(data.incidents, `No ${options.all ? "" : "open "}incidents.`) };
    },
  },
  {
    name: "acknowledge",
    arguments: "<incident>",
    summary: "Acknowledge an incident, which stops its escalation",
    async run({ api, words: [id = ""] }) {
      const data = await api.post<{ outcome: string }>(path`/v1/incidents/${id}/acknowledge`);
      return { data, text: `Incident ${id} is ${data.outcome.replace("-", " ")}.` };
    },
  },
  {
    name: "lift",
    arguments: "<incident>",
    summary: "Lift an outside alert's hold, so that work starts although it fires",
    options: { "--why <text>": "for the audit log" },
    async run({ api, words: [id = ""], options: { why } }) {
      const data = await api.post<{ lifted: string[] }>(path`/v1/incidents/${id}/lift`, { why });
      return { data, text: `Lifted the hold on ${some(data.lifted)}.` };
    },
  },
  {
    name: "annotate",
    arguments: "<incident>",
    summary: "Set an incident's cause or note, or close it",
    options: {
      "--cause <cause>": CAUSES.join(", "),
      "--note <text>": "what happened",
      "--close": "close it without a recovery",
    },
    async run({ api, words: [id = ""], options: { cause, note, close } }) {
      const data = await api.patch<Listed>(path`/v1/incidents/${id}`, { cause, note, close });
      return { data, text: incidentTable([data]) };
    },
  },
  {
    name: "subscribe",
    arguments: "<topic> [words...]",
    summary: "Subscribe a person or channel to alerts",
    options: { ...TO, "--timezone <zone>": "for their digest" },
    examples: ["subscribe 'ingest-*' failure digest --to C0123ABCD"],
    async run(call) {
      const body = { ...subscriptionOf(call), timezone: call.options.timezone };
      const data = await call.api.post<{ subscriptions: Covered[] }>("/v1/subscriptions", body);
      return { data, text: subscriptionTable(data.subscriptions) };
    },
  },
  {
    name: "subscriptions",
    summary: "List subscriptions and mutes",
    options: TO,
    async run({ api, options }) {
      const data = await api.get<{ subscriptions: Covered[]; mutes: Wire<Mute>[] }>("/v1/subscriptions", {
        recipient: options.to,
      });
      return { data, text: [subscriptionTable(data.subscriptions), ...data.mutes.map(muteText)].join("\n") };
    },
  },
  {
    name: "unsubscribe",
    arguments: "<topic> [words...]",
    summary: "End a subscription, or some of its kinds",
    options: TO,
    async run(call) {
      const { recipient, topics, kinds } = subscriptionOf(call);
      const ended: Covered[] = [];
      for (const topic of topics) {
        for (const kind of kinds.length > 0 ? kinds : [undefined]) {
          const query = { recipient, topic, kind };
          ended.push(...(await call.api.delete<{ ended: Covered[] }>("/v1/subscriptions", query)).ended);
        }
      }
      const text = ended.length > 0 ? `Ended:\n${subscriptionTable(ended)}` : "There was nothing to end.";
      return { data: { ended }, text };
    },
  },
  {
    name: "mute",
    arguments: "<topic> [until...]",
    summary: "Hold back alerts for a while (an hour, for everyone, by default)",
    options: TO,
    examples: ["mute 'ingest-*' 2h"],
    async run({ api, words: [topic, ...rest], options }) {
      const until = rest.flatMap(dropWindowKeyword).join(" ") || undefined;
      const data = await api.post<Wire<Mute>>("/v1/mutes", { topic, until, recipient: options.to });
      return { data, text: muteText(data) };
    },
  },
  {
    name: "unmute",
    arguments: "<topic>",
    summary: "End a mute early",
    options: TO,
    async run({ api, words: [topic], options }) {
      const data = await api.delete<{ ended: Wire<Mute>[] }>("/v1/mutes", { topic, recipient: options.to });
      return { data, text: `Unmuted ${data.ended.map(topicText).join(", ")}.` };
    },
  },
  ...heartbeatVerbs,
];
