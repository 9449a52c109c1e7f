import { findZone, zoneProblem } from "../../../model/calendar/zones.ts";
import { Refusal } from "../../../model/errors.ts";
import { credentialsInUrl, namesASecret } from "../../../platform/secrets/parts.ts";
import type { Import, Imported } from "../write.ts";
import type { CronJob, Crontab } from "./lines.ts";
import { scheduleOf } from "./schedule.ts";
import { nameOf, scriptOf } from "./script.ts";

export interface Source {
  /** The file's name, for the top of each pipeline's. */
  name: string;
  /** For lines with no `CRON_TZ` above them. */
  timezone: string;
  prefix?: string;
}

type Note = (text: string) => void;

/** They steer cron itself, and mean nothing to a command. */
const OF_CRON = /^(SHELL|CRON_TZ|MAILTO|MAILFROM|CONTENT_TYPE|CONTENT_TRANSFER_ENCODING|RANDOM_DELAY)$/;
const EMAIL = /^[^\s@,;<>]+@[^\s@,;<>]+$/;

function zoneOf(written: string): string {
  const zone = findZone(written);
  if (zone) return zone;
  try {
    // Cron also takes the old names that have no region, such as Japan.
    return findZone(new Intl.DateTimeFormat("en", { timeZone: written }).resolvedOptions().timeZone)!.trim();
  } catch {
    throw new Refusal("invalid", `CRON_TZ: ${zoneProblem(written)}`);
  }
}

function envOf(variables: CronJob["variables"], note: Note): Record<string, unknown> | undefined {
  const entries = [...variables]
    .filter(([name]) => !OF_CRON.test(name))
    .map(([name, value]): [string, unknown] => {
      if (value && ((namesASecret(name) && name !== "PWD") || credentialsInUrl(value).length > 0)) {
        note(`${name} looks like a secret, so its value was not copied. Set it in the workers' environment.`);
        return [name, { env: name }];
      }
      if (/\$[{a-z_]/i.test(value)) note(`${name} holds a $, which neither cron nor Signalbox expands.`);
      return [name, value.replace(/\{[{%]/g, '{{ "$&" }}')];
    });
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

function alertsOf(mailTo: string, note: Note): { email: string[] } | undefined {
  const recipients = mailTo.split(/[\s,]+/).filter(Boolean);
  for (const other of recipients.filter((each) => !EMAIL.test(each)))
    note(`MAILTO's "${other}" is not an email address. Name who hears of failures in "owners".`);
  const email = recipients.filter((each) => EMAIL.test(each));
  if (email.length === 0) return undefined;
  note("MAILTO became alerts.email, which needs SMTP_URL. It gets failures, and whatever a command prints.");
  return { email };
}

function holdsASecret(command: string): boolean {
  const names = [...command.matchAll(/(?<![\w-])([\w-]+)[=:] ?["']?[^\s"'$`]/g)].map(([, name]) => name!);
  return (
    names.some(namesASecret) ||
    /mysql\w* .* -p[^\s$]/.test(command) ||
    command.split(/[\s"']+/).some((word) => credentialsInUrl(word).length > 0)
  );
}

/** `noteOnce` is for what is true of the whole crontab. */
function pipelineOf(job: CronJob, source: Source, noteOnce: Note): Imported {
  const { variables, command } = job;
  const notes: string[] = [];
  const note: Note = (text) => void notes.push(text);
  const schedule = scheduleOf(job.when, note);
  const timezone = variables.get("CRON_TZ") ? zoneOf(variables.get("CRON_TZ")!) : source.timezone;
  const script = scriptOf(command, variables.get("SHELL"), note);
  if (variables.get("TZ") && !variables.get("CRON_TZ") && findZone(variables.get("TZ")!) !== timezone)
    noteOnce("TZ is passed to the commands, but as in cron it does not move their times. --timezone does.");
  if (variables.has("RANDOM_DELAY")) noteOnce("RANDOM_DELAY is dropped: runs start on time.");
  if (job.user)
    noteOnce(
      `Commands that ran as ${job.user} now run as the worker's user. To keep that user, put "user: ${job.user}" under "script", and allow it in "runAs".`,
    );
  const alerts = alertsOf(variables.get("MAILTO") ?? "", noteOnce);
  if (/>\s*\/dev\/null/.test(command))
    noteOnce(
      "Some commands send output to /dev/null. Take that out, and logs and alerts show why they fail.",
    );
  // Cron mailed the words, so there they were the alert.
  if (
    /(^|\|\|)\s*(\/bin\/)?(echo|printf)\s[^|>&;]*$/.test(command) &&
    variables.get("MAILTO") !== "" &&
    !alerts
  )
    note(
      command.includes("||")
        ? 'Its "|| echo" makes a failure succeed, and nobody is mailed the words. Take that out to get an alert.'
        : 'Nobody is mailed what it prints. To send those words, give the task "onPrint: warn".',
    );
  if (/^(test|\[)\s.*&&/.test(command) && !command.includes("||"))
    note(
      'When its opening test is false, the run fails and alerts. Write "if …; then …; fi", or say it in the schedule, where "1#1" is the first Monday.',
    );
  if (holdsASecret(command))
    note(
      "The command seems to hold a secret. Move it to env, as { env: NAME }, before you commit this file.",
    );
  const definition = {
    name: [source.prefix, nameOf(command)].filter(Boolean).join("-"),
    description: job.comment,
    schedule,
    timezone,
    // Cron does not make up for the times that it was down.
    catchup: "none",
    alerts,
    warnings: alerts && "each",
    tasks: { run: { script, env: envOf(variables, noteOnce), onPrint: alerts && "warn" } },
  };
  const origin = `Imported from ${source.name}, line ${job.line}${job.user ? `, where it ran as ${job.user}` : ""}.`;
  return { definition, origin, notes };
}

/** A pipeline for each job. `lost` counts the lines that should have become one and did not. */
export function pipelinesOf(crontab: Crontab, source: Source): Import & { lost: number } {
  const pipelines: Imported[] = [];
  const notes = new Set<string>();
  const unread = [...crontab.unread];
  const names = new Set<string>();
  const counts = new Map<string, number>();
  for (const job of crontab.jobs) {
    if (job.when.toLowerCase() === "@reboot") {
      notes.add(
        `Line ${job.line} is left out: @reboot is no schedule. Keep it in cron, or make it a service.`,
      );
      continue;
    }
    try {
      const pipeline = pipelineOf(job, source, (text) => notes.add(text));
      const { definition } = pipeline;
      const first = definition.name;
      while (names.has(definition.name)) {
        counts.set(first, (counts.get(first) ?? 1) + 1);
        definition.name = `${first}-${counts.get(first)}`;
      }
      names.add(definition.name);
      pipelines.push(pipeline);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      unread.push({ line: job.line, problem: error.message });
    }
  }
  if (pipelines.length > 0)
    notes.add("When you deploy a pipeline, take its line out of cron, or both will run.");
  const left = unread
    .sort((a, b) => a.line - b.line)
    .map(({ line, problem }) => `Line ${line} is left out. ${problem}`);
  return { pipelines, notes: [...left, ...notes], lost: left.length };
}
