import { type Catalog, distancesFrom } from "./catalog.ts";
import type { Pipeline } from "./pipeline.ts";
import type { Rows } from "./rows.ts";
import type { Settings } from "./settings.ts";
import type { Rename } from "./renames.ts";

/** The project of a folder that does not name itself. */
export const MAIN = "main";

/** The duty that tells people of releases. */
export const RELEASE_NOTICES = "release-notices";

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
  /** Those of `changed` and `renamed` whose slots move. */
  rescheduled: string[];
  /** Absent if there are none. */
  renamed?: Rename[];
}

/** One state of one project. It never changes, and the project's newest is the one in effect. */
export interface Release extends Omit<Rows["releases"], "settings" | "changes" | "announced"> {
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

/** A release that came shortly before an incident. */
export interface RecentDeploy extends Omit<Release, "hash" | "versions" | "settings" | "changes"> {
  /** It is still in effect. */
  current: boolean;
}

/** Where these pipelines' teams hear of releases: the team's channel, or else the pipeline's own for alerts. */
export function channelsOf({ teams }: Catalog, pipelines: Pipeline[]): string[] {
  return [
    ...new Set(
      pipelines.flatMap(({ team, alerts }) => teams.get(team ?? "")?.channel ?? alerts.channel ?? []),
    ),
  ];
}

/** The pipelines below those whose slots move, each with which of those it lies below. */
export function dependantsAffected(catalog: Catalog, changes: ReleaseChanges): Map<Pipeline, string[]> {
  const affected = new Map<Pipeline, string[]>();
  for (const name of changes.rescheduled) {
    // For a preview, the catalog still has the old name.
    const former = changes.renamed?.find(({ to }) => to === name)?.from;
    const moved = catalog.pipelines.get(name) ?? catalog.pipelines.get(former ?? "");
    for (const below of moved ? distancesFrom(moved, (from) => catalog.dependantsOf(from.name)).keys() : [])
      affected.set(below, [...(affected.get(below) ?? []), name]);
  }
  return affected;
}

/** For the `project` of a signalbox.yml that has not been checked. YAML reads a name such as 360 as a number. */
export function projectNamedBy(written: unknown): string {
  return typeof written === "string" || typeof written === "number" ? String(written) : MAIN;
}
