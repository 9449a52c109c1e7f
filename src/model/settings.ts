import type { Json, JsonObject } from "./json.ts";
import type { PartitionSet } from "./partition.ts";
import type { AlertRouting } from "./pipeline.ts";
import { MAIN } from "./release.ts";
import type { AlertRule } from "./outside-alert.ts";

/** A variable that each worker takes from its own environment. */
export type EnvVar = { env: string; default?: Json };

/** As written. A pipeline's definition holds the days that it comes to. */
export interface Calendar {
  country?: string | undefined;
  region?: string | undefined;
  /** Sunday is 0. */
  weekend: number[];
  closed: string[];
  open: string[];
}

/** What a team gives to each pipeline that names it. */
export interface Team extends AlertRouting {
  owners: string[];
}

/** `signalbox.yml`, with defaults filled in. Durations are milliseconds. Extensions add keys of their own. */
export interface Settings {
  project?: string | undefined;
  /** A script that a worker runs in each release's folder, before its first task. */
  setup?: string | undefined;
  admins: string[];
  operators: string[];
  /** Guests and members of other workspaces who may look and subscribe. */
  viewers: string[];
  channels: { alerts?: string; digest?: string };
  digest: { at: string; timezone: string };
  /** Ends the name of every slash command, so that several installations can share a workspace. */
  slack: { suffix?: string };
  email: { from?: string };
  /** As written. The catalog has them with ids. */
  teams: Record<string, Team>;
  alertRules: AlertRule[];
  pools: Record<string, number>;
  /** By user of the workers' machines: the projects whose scripts may run as it. */
  runAs: Record<string, string[]>;
  calendars: Record<string, Calendar>;
  /** Plain values, or an `EnvVar`. Tasks read them from their pipeline's definition. */
  vars: JsonObject;
  /** Secrets stay references here, such as `{ env: NAME }`. */
  connections: Record<string, JsonObject & { type: string }>;
  retention: { runs: number; intraday: number; logs: number };
  /** Not written in the file: an extension that is on brings it. */
  partitionSet?: PartitionSet | undefined;
}

/** Why this project's scripts may not run as the user, if they may not. */
export function runAsProblem({ runAs, project = MAIN }: Settings, user: string): string | undefined {
  if (Object.hasOwn(runAs, user) && runAs[user]!.includes(project)) return undefined;
  return `signalbox.yml has no user "${user}". An admin allows it in the installation's: runAs: { ${user}: [${project}] }.`;
}
