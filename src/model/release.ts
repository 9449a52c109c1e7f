import type { Pipeline } from "./pipeline.ts";
import type { Rows } from "./rows.ts";
import type { Settings } from "./settings.ts";

/** The project of a folder that does not name itself. */
export const MAIN = "main";

export function projectOf({ project }: Pick<Pipeline, "project">): string {
  return project ?? MAIN;
}

/** What a server has to know of a project's own job type, whose code only workers load. */
export interface JobTypeOutline {
  name: string;
  literal?: string[] | true | undefined;
  adopts?: boolean | undefined;
  variables?: string[] | undefined;
  slackNames?: Record<string, "people" | "channel"> | undefined;
  connections: string[];
}

/** The part of `signalbox.yml` that travels with a release, as this server's environment made it. */
export interface ReleaseSettings extends Partial<Settings> {
  jobTypes?: JobTypeOutline[];
  /** Those that its tasks use. */
  queues?: string[];
  /** Its pipelines that come with Signalbox, and so have no files. */
  builtIn?: string[];
  /** The SIGNALBOX_RELEASE of the process that registered it. */
  label?: string;
}

/** Names of pipelines. */
export interface ReleaseChanges {
  added: string[];
  changed: string[];
  removed: string[];
  /** Those of `changed` whose slots move. */
  rescheduled: string[];
}

/** One state of one project. It never changes, and the project's newest is the one in effect. */
export interface Release extends Omit<Rows["releases"], "settings" | "changes"> {
  /** Of its definitions alone, so that a process which restarts with them is recognised. */
  hash: string;
  /** The `actorKey` of whoever deployed it or rolled back to it. */
  deployedBy: string;
  /** The digest of its archive. Null if `start` registered it: its files are then those of each process's own folder. */
  files: string | null;
  /** Its pipelines' definitions. Null once it is too old to go back to. */
  versions: string[] | null;
  settings: ReleaseSettings;
  changes: ReleaseChanges;
  /** Where a rollback goes from here. */
  previous: number | null;
  /** For a rollback: the release that it is a copy of. */
  restores: number | null;
}
