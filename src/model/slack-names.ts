import type { Pipeline } from "./pipeline.ts";
import type { Settings, Team } from "./settings.ts";

// People, groups and channels may be written by name. Definitions keep the names, and ids are put in as they are read.

/** The id that each name was first found to mean, by the name's key. */
export type SlackIds = ReadonlyMap<string, string>;

/** One place where a name is written. */
export interface NameUse {
  /** Its key: `kim@example.com`, `@kim` or `#ops`. */
  name: string;
  file: string;
  line: number;
}

/** Slack's ids have nine characters or more, and nearly all have a digit. A first name in capitals has neither. */
export const SLACK_ID = /^[UWS]([A-Z]*\d[A-Z0-9]*|[A-Z]{8,})$/;
export const SLACK_NAME = /^(@[^\s@,;<>]([^\n@,;<>]*[^\s@,;<>])?|[^\s@,;<>:/]+@[^\s@,;<>]+\.[^\s@,;<>]+)$/;

export const foldName = (name: string): string => name.normalize("NFC").toLowerCase();

/** Undefined for an id, a webhook and the like. */
export function personKey(written: unknown): string | undefined {
  return typeof written === "string" && SLACK_NAME.test(written) ? foldName(written) : undefined;
}

/** A channel's name may lack its #, and a person may stand where a channel does. */
export function channelKey(written: string): string | undefined {
  if (/^[CGDUWS][A-Z0-9]+$/.test(written)) return undefined;
  return personKey(written) ?? foldName(written.replace(/^#?/, "#"));
}

/** A name with no id yet is left out: it grants nothing, and nothing is sent to whoever may have it. */
export function peopleIn<Other = never>(
  written: readonly (string | Other)[],
  ids: SlackIds,
): (string | Other)[] {
  const people = written.map((each) => (personKey(each) ? ids.get(personKey(each)!) : each));
  return [...new Set(people)].filter((each) => each !== undefined);
}

/** Slack takes a channel's name too, so one with no id yet is still worth posting to. */
export function channelIn(written: string | undefined, ids: SlackIds): string | undefined {
  const key = written && channelKey(written);
  return key ? (ids.get(key) ?? (key.startsWith("#") ? written : undefined)) : written;
}

export function teamWithIds({ owners, channel, email, escalate }: Team, ids: SlackIds): Team {
  const id = channelIn(channel, ids);
  return {
    owners: peopleIn(owners, ids),
    ...(id && { channel: id }),
    email,
    escalate: escalate.map((step) => ({ ...step, to: peopleIn(step.to, ids) })),
  };
}

/** The pipeline as it acts: its team's owners join its own, its team fills the gaps in `alerts`, and names are ids. */
export function withTeamAndIds(pipeline: Pipeline, team: Team | undefined, ids: SlackIds): Pipeline {
  const { owners, alerts, progress } = pipeline;
  const own = teamWithIds({ owners, ...alerts }, ids);
  const channel = own.channel ?? team?.channel;
  const acting = {
    owners: [...new Set([...own.owners, ...(team?.owners ?? [])])],
    alerts: {
      ...alerts,
      ...(alerts.channel !== channel && { channel }),
      email: own.email.length > 0 ? own.email : (team?.email ?? []),
      escalate: own.escalate.length > 0 ? own.escalate : (team?.escalate ?? []),
    },
    progress: channelIn(progress, ids),
  };
  const written = { owners, alerts, progress };
  if (JSON.stringify(acting) === JSON.stringify(written)) return pipeline;
  return { ...pipeline, ...acting, asWritten: written } as Pipeline;
}

/** Undoes `withTeamAndIds`, for comparing with a folder. */
export function definitionAsWritten({ asWritten, ...pipeline }: Pipeline): Pipeline {
  if (!asWritten) return pipeline;
  const { progress: _progress, ...rest } = pipeline;
  return { ...rest, ...(JSON.parse(JSON.stringify(asWritten)) as typeof asWritten) };
}

export const ROLE_KEYS = ["admins", "operators", "viewers"] as const;
type Named = Pick<Settings, (typeof ROLE_KEYS)[number] | "channels">;
const writtenSettings = new WeakMap<Settings, Named>();

/** Puts ids in place of the names in `settings`, which all of a process reads. Call it again when more are known. */
export function putIdsInSettings(settings: Settings, ids: SlackIds): void {
  const written = writtenSettings.get(settings) ?? { ...settings };
  writtenSettings.set(settings, written);
  // A name's id never changes, so a list only grows.
  for (const role of ROLE_KEYS) settings[role] = peopleIn([...written[role], ...settings[role]], ids);
  for (const [key, channel] of Object.entries(written.channels))
    if (channel && channelKey(channel))
      settings.channels = { ...settings.channels, [key]: channelIn(channel, ids) };
}
