import type { WebClient } from "@slack/web-api";
import type { Project } from "../../../definitions/project.ts";
import { failureOf } from "../../../platform/slack/failures.ts";
import { failed, type Finding, ok, warning } from "../finding.ts";
import type { Team } from "../../../model/settings.ts";
import { channelKey } from "../../../model/slack-names.ts";

/** Where some ids are written, and those ids. */
type Place = [where: string, ids: (string | undefined)[]];

export function checkChannels(
  client: WebClient,
  { settings, pipelines }: Project,
  bot: string,
): Promise<Finding[]> {
  const check = "Slack channels";
  const channels: Place[] = [
    ["signalbox.yml", Object.values(settings.channels)],
    ...Object.entries(settings.teams).map(([name, team]): Place => [`team ${name}`, [team.channel]]),
    ...pipelines.map((each): Place => [each.name, [each.alerts.channel, each.progress]]),
  ];
  const invite = `type "/invite @${bot}" in it`;
  return checkEach(check, channels, {
    async look(id, where) {
      const { channel } = await client.conversations.info({ channel: id });
      const label = `#${channel?.name} (${id}, in ${where})`;
      if (channel?.is_archived)
        return failed(check, `${label} is archived.`, "Unarchive it, or name another channel.");
      if (channel?.is_member === false)
        return failed(check, `The bot is not in ${label}.`, `To add it, ${invite}.`);
      return undefined;
    },
    notFound: `If it is private, ${invite}. Otherwise copy its id from the foot of the channel's details.`,
  });
}

function peopleOf({ owners, escalate }: Team): string[] {
  return [...owners, ...escalate.flatMap((step) => step.to).filter((to) => !URL.canParse(to))];
}

export function checkPeople(client: WebClient, { settings, pipelines }: Project): Promise<Finding[]> {
  const check = "Slack people";
  const people: Place[] = [
    ["signalbox.yml", [...settings.admins, ...settings.operators, ...settings.viewers]],
    ...Object.entries(settings.teams).map(([name, team]): Place => [`team ${name}`, peopleOf(team)]),
    ...pipelines.map(({ name, owners, alerts }): Place => [name, peopleOf({ owners, ...alerts })]),
  ];
  return checkEach(check, people, {
    async look(id, where) {
      const gone = id.startsWith("S")
        ? (await client.usergroups.users.list({ usergroup: id })).users?.length === 0 && "is an empty group"
        : (await client.users.info({ user: id })).user?.deleted && "has been deactivated";
      return gone
        ? warning(check, `${id} (in ${where}) ${gone}.`, "Name someone who can answer.")
        : undefined;
    },
    notFound: 'Use "Copy member ID" in the person\'s profile, or "Copy group ID" on the user group\'s page.',
  });
}

interface Lookup {
  look(id: string, where: string): Promise<Finding | undefined>;
  /** The fix for an id that Slack does not know. */
  notFound: string;
}

/** Looks each id up once, and reports it under the first place that names it. A name with no id is reported apart. */
async function checkEach(check: string, places: Place[], lookup: Lookup): Promise<Finding[]> {
  const ids = new Map<string, string>();
  for (const [where, named] of places)
    for (const id of named) if (id && !channelKey(id) && !ids.has(id)) ids.set(id, where);
  const findings: Finding[] = [];
  let left = ids.size;
  for (const [id, where] of ids) {
    try {
      const finding = await lookup.look(id, where);
      if (finding) findings.push(finding);
    } catch (error) {
      const { kind, reason } = failureOf(error);
      if (kind !== "destination") {
        const fix = kind === "broken" ? "Mend the scopes first." : "Try again in a minute.";
        return [...findings, warning(check, `${left} of ${ids.size} could not be checked (${reason}).`, fix)];
      }
      findings.push(
        failed(check, `Slack does not show ${id} (in ${where}) to the app: ${reason}.`, lookup.notFound),
      );
    }
    left--;
  }
  return findings.length > 0 || ids.size === 0
    ? findings
    : [ok(check, `${ids.size} named, and all are in order.`)];
}
