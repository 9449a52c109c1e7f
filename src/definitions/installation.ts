import type { ReleaseSettings } from "../model/release.ts";
import type { Project } from "./project.ts";
import type { Settings } from "../model/settings.ts";

// Which keys of signalbox.yml belong to a project, and which to the installation: the folder that `start` was given.

const OWN_KEYS = ["project", "setup", "defaults", "vars", "environments"];
/** Named things: a project's own stand beside the installation's, and win. */
const ADDED_KEYS = ["connections", "calendars"];

export function isProjectKey(key: string): boolean {
  return OWN_KEYS.includes(key) || ADDED_KEYS.includes(key);
}

export function projectPart(settings: Settings): Partial<Settings> {
  return Object.fromEntries(Object.entries(settings).filter(([key]) => isProjectKey(key)));
}

/** What is stored with a release. The pools and teams are the installation's. */
export function releaseSettingsOf(
  { settings, pipelines, written }: Project,
  isInstallation: boolean,
): ReleaseSettings & { queues: string[] } {
  const own = pipelines.filter(({ name }) => written.includes(name));
  const queues = [...new Set(own.flatMap(({ tasks }) => tasks.map(({ queue }) => queue)))];
  return {
    ...projectPart(settings),
    ...(isInstallation && { pools: settings.pools, teams: settings.teams }),
    queues: queues.length > 0 ? queues : ["default"],
    builtIn: pipelines.map(({ name }) => name).filter((name) => !written.includes(name)),
  };
}

/** The settings that a deployed project's pipelines see. */
export function withInstallation(own: Partial<Settings>, installation: Settings): Settings {
  const merged: Record<string, unknown> = { ...installation };
  for (const key of OWN_KEYS) merged[key] = Reflect.get(own, key);
  for (const key of ADDED_KEYS) merged[key] = { ...Reflect.get(installation, key), ...Reflect.get(own, key) };
  return merged as unknown as Settings;
}

/** For `dev`, where nothing of other projects will ever run. */
export function withoutOutsideParents(project: Project): Project {
  const names = new Set(project.pipelines.map(({ name }) => name));
  const pipelines = project.pipelines.map((pipeline) => {
    const after = pipeline.after.filter((parent) => names.has(parent.pipeline));
    return after.length === pipeline.after.length
      ? pipeline
      : { ...pipeline, after, version: `${pipeline.version}-alone` };
  });
  return { ...project, pipelines };
}
