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

/** The settings that a deployed project's pipelines see. */
export function withInstallation(own: Partial<Settings>, installation: Settings): Settings {
  const merged: Record<string, unknown> = { ...installation };
  for (const key of OWN_KEYS) merged[key] = Reflect.get(own, key);
  for (const key of ADDED_KEYS) merged[key] = { ...Reflect.get(installation, key), ...Reflect.get(own, key) };
  return merged as unknown as Settings;
}
