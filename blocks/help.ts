import { BOT, slash } from "./environment.ts";
import { actions, context, message, section, sections } from "./layout.ts";
import type { Message } from "../src/model/message.ts";
import { bold, code, join, md, mention, type Mrkdwn } from "./text.ts";
import { verbButton } from "./run-buttons.ts";
import { withPartitionWord } from "../src/model/partition.ts";

export interface VerbHelp {
  /** What follows `/pipelines`. */
  name: string;
  /** It is also a slash command of its own. */
  slash?: boolean;
  /** Its arguments. `{partition}` stands for what partitions are called. */
  usage?: string;
  /** The heading that an extension's verb goes under. */
  listedUnder?: string;
  summary: string;
}

const TOPICS: [heading: string, verbs: string[]][] = [
  ["Start and rerun", ["trigger", "rerun", "backfill"]],
  ["See what is happening", ["today", "why", "show", "logs", "stale", "history", "lineage", "console"]],
  ["Step in", ["cancel", "mark", "pause", "resume", "approvals"]],
  ["Alerts", ["subscribe", "subscriptions", "unsubscribe", "incidents", "ack", "mute", "unmute"]],
  ["Deploys", ["releases", "rollback"]],
  ["Look back", ["digest", "report", "audit"]],
];

const IN_THREADS = ["why", "logs", "rerun downstream", "ack", "mute 2h"];

const DATES = md`Dates can be ${join(["today", "yesterday", "mon", "5 Mar", "2027-03-05", "1 Mar to 5 Mar"].map(code), ", ")}.`;

function commandOf(verb: VerbHelp): string {
  return verb.slash ? slash(verb.name) : slash("pipelines", verb.name);
}

function usageOf(verb: VerbHelp): Mrkdwn {
  return code(`${commandOf(verb)} ${withPartitionWord(verb.usage ?? "")}`.trim());
}

export function helpMessage(verbs: VerbHelp[]): Message {
  const placed = TOPICS.flatMap(([, names]) => names);
  const others = verbs
    .flatMap(({ name, listedUnder }) => (listedUnder ? [] : name))
    .filter((name) => !placed.includes(name) && name !== "help");
  const topics = [...TOPICS, ["More", others] as const].map(([heading, names]) => {
    const added = verbs.filter(({ listedUnder }) => listedUnder === heading);
    const rows = [
      ...added.filter((verb) => verb.slash),
      ...names.flatMap((name) => verbs.filter((verb) => verb.name === name)),
      ...added.filter((verb) => !verb.slash),
    ];
    return (
      rows.length > 0 &&
      sections([bold(heading), ...rows.map((verb) => md`${code(commandOf(verb))}  ${verb.summary}`)])
    );
  });
  return message("What Signalbox can do", [
    topics,
    context(
      md`${code(slash("pipelines", "help rerun"))} shows what a command takes. One that needs more than you typed opens a form.`,
      md`In the thread of an incident or a run, mention ${BOT} with ${join(IN_THREADS.map(code), ", ")} or any other command.`,
    ),
    actions(
      verbButton("Today", "today"),
      verbButton("Rerun…", "rerun"),
      verbButton("Subscribe…", "subscribe"),
    ),
  ]);
}

export function verbHelpMessage(verb: VerbHelp): Message {
  return message(verb.summary, [
    section(md`${usageOf(verb)}\n${verb.summary}`),
    /date|range/.test(verb.usage ?? "") && context(DATES),
  ]);
}

export function notACommandMessage(botId: string): Message {
  return message(
    md`Nothing was done. To give a command, begin with the mention: ${mention(botId)} ${code("help")}.`,
  );
}

/** Slack opens a form only after a click. */
export function openFormMessage(title: string, command: string): Message {
  const text = md`${bold(title)} needs a form.`;
  return message(text, [section(text, { ...verbButton("Open the form", command), style: "primary" })]);
}
