import { SLACK_ID } from "../../src/definitions/schemas/fields.ts";
import { isMapping } from "../../src/definitions/source.ts";
import type { Project } from "../../src/definitions/project.ts";
import type { Workspace } from "../slack/workspace.ts";

/** The person that the sandbox page opens as. */
const SANDBOX_ADMIN = "U0ADMIN";

/** Lets a project that was written for a real workspace work in the sandbox as it is. */
export function addProjectMembers({ settings, pipelines }: Project, workspace: Workspace): void {
  const jobs = pipelines
    .flatMap(({ tasks }) => tasks.map(({ job }) => job.settings))
    .filter((each) => isMapping(each));
  const people = [
    [settings.admins, settings.operators, settings.viewers],
    pipelines.flatMap(({ owners, alerts }) => [owners, ...alerts.escalate.map(({ to }) => to)]),
    jobs.map(({ approvers }) => approvers),
  ];
  for (const id of textIn(people).filter((each) => SLACK_ID.test(each))) {
    if (workspace.users.has(id) || workspace.groups.has(id)) continue;
    if (id.startsWith("S")) workspace.addGroup({ id, handle: id.toLowerCase(), members: [SANDBOX_ADMIN] });
    else workspace.addUser({ id, name: id.toLowerCase() });
  }

  const channels = [
    Object.values(settings.channels),
    pipelines.map(({ alerts, progress }) => [alerts.channel, progress]),
    jobs.filter(({ approvers }) => approvers).map(({ channel }) => channel),
  ];
  for (const written of textIn(channels)) {
    const name = written.replace(/^#/, "").toLowerCase();
    if ([...workspace.channels.values()].some((channel) => channel.id === written || channel.name === name))
      continue;
    const id = /^[CG][A-Z0-9]+$/.test(written)
      ? written
      : `C1${name.toUpperCase().replace(/[^A-Z0-9]/g, "")}`;
    workspace.addChannel({ id, name });
  }

  if (!settings.admins.includes(SANDBOX_ADMIN)) settings.admins = [...settings.admins, SANDBOX_ADMIN];
}

function textIn(values: unknown[]): string[] {
  return [...new Set(values.flat(3))].filter(
    (value): value is string => typeof value === "string" && !value.includes("{{"),
  );
}
