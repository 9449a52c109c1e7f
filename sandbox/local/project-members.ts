import { createHash } from "node:crypto";
import { channelKey, SLACK_ID } from "../../src/model/slack-names.ts";
import { isMapping } from "../../src/definitions/source.ts";
import type { Project } from "../../src/definitions/project.ts";
import type { Workspace } from "../slack/workspace.ts";

/** The person that the sandbox page opens as. */
const SANDBOX_ADMIN = "U0ADMIN";

/** Lets a project that was written for a real workspace work in the sandbox as it is. */
export function addProjectMembers({ settings, pipelines, slackNames }: Project, workspace: Workspace): void {
  for (const { name } of slackNames) addNamed(name, workspace);
  const teams = Object.values(settings.teams);
  const jobs = pipelines
    .flatMap(({ tasks }) => tasks.map(({ job }) => job.settings))
    .filter((each) => isMapping(each));
  const people = [
    [settings.admins, settings.operators, settings.viewers],
    pipelines.flatMap(({ owners, alerts }) => [owners, ...alerts.escalate.map(({ to }) => to)]),
    teams.flatMap(({ owners, escalate }) => [owners, ...escalate.map(({ to }) => to)]),
    jobs.map(({ approvers }) => approvers),
  ];
  for (const id of textIn(people).filter((each) => SLACK_ID.test(each))) {
    if (workspace.users.has(id) || workspace.groups.has(id)) continue;
    if (id.startsWith("S")) workspace.addGroup({ id, handle: id.toLowerCase(), members: [SANDBOX_ADMIN] });
    else workspace.addUser({ id, name: id.toLowerCase() });
  }

  const channels = [
    Object.values(settings.channels),
    teams.map(({ channel }) => channel),
    pipelines.map(({ alerts, progress }) => [alerts.channel, progress]),
    jobs.filter(({ approvers }) => approvers).map(({ channel }) => channel),
  ];
  for (const id of textIn(channels).filter((each) => !channelKey(each) && /^[CG]/.test(each)))
    if (!workspace.channels.has(id)) workspace.addChannel({ id, name: id.toLowerCase() });

  if (!settings.admins.includes(SANDBOX_ADMIN)) settings.admins = [...settings.admins, SANDBOX_ADMIN];
}

/** The id follows from the name, since the database keeps it from one start to the next. A handle becomes a group. */
function addNamed(written: string, workspace: Workspace): void {
  const digits = `1${createHash("sha256").update(written).digest("hex").slice(0, 8).toUpperCase()}`;
  const name = written.slice(1);
  const users = [...workspace.users.values()];
  if (written.startsWith("#")) {
    if (![...workspace.channels.values()].some((channel) => !channel.user && channel.name === name))
      workspace.addChannel({ id: `C${digits}`, name });
  } else if (written.startsWith("@")) {
    const handles = [
      ...users.map((user) => user.name),
      ...[...workspace.groups.values()].map(({ handle }) => handle),
    ];
    if (!handles.includes(name))
      workspace.addGroup({ id: `S${digits}`, handle: name, members: [SANDBOX_ADMIN] });
  } else if (
    written.includes("@") &&
    !users.some((user) => (user.email ?? `${user.name}@example.com`) === written)
  ) {
    workspace.addUser({ id: `U${digits}`, name: written, email: written });
  }
}

function textIn(values: unknown[]): string[] {
  return [...new Set(values.flat(3))].filter(
    (value): value is string => typeof value === "string" && !value.includes("{{"),
  );
}
