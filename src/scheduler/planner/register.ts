import { createHash } from "node:crypto";
import type { Batch } from "../engine/batch.ts";
import { reopenLimits } from "../engine/due.ts";
import { stringifyJson } from "../../model/json.ts";
import type { Project } from "../../definitions/project.ts";
import type { TimetableKey } from "./timetable-edit.ts";
import { syncTimetables } from "./timetables.ts";

export interface Release {
  project: Project;
  /** When the project's files last changed. Undefined for a reload, which is always meant. */
  deployedAt: Date | undefined;
  /** Makes definitions that were registered before count as new, for a deliberate rollback. */
  label: string;
}

/** `older`: these definitions have been replaced since, and this process has merely restarted with them. */
export type Registration = "registered" | "unchanged" | "older";

function hashOf({ project, label }: Release): string {
  const versions = project.pipelines.map((pipeline) => pipeline.version).sort();
  const broken = project.problems.some((problem) => problem.severity === "error");
  return createHash("sha256")
    .update(JSON.stringify([versions, project.settings.pools, broken, label]))
    .digest("hex");
}

async function standingOf(batch: Batch, hash: string, deployedAt: Date | undefined): Promise<Registration> {
  const [latest] = await batch.tx.query<{ hash: string; registeredAt: Date; seen: boolean }>(
    "select hash, registered_at, exists (select from releases where hash = $1) as seen from releases order by id desc limit 1",
    [hash],
  );
  if (latest?.hash === hash) return "unchanged";
  // A revert has the same content as an old release too, but its files are newer than the release it undoes.
  return latest?.seen && deployedAt && deployedAt < latest.registeredAt ? "older" : "registered";
}

async function subjectsOf(batch: Batch): Promise<TimetableKey[]> {
  const { catalog } = batch.snapshot;
  const stored = await batch.tx.query<TimetableKey>("select pipeline, partition from timetables");
  const current = [...catalog.pipelines.values()].flatMap(({ name, partitions }) =>
    (partitions ? catalog.partitionsOf(partitions).map(({ key }) => key) : [""]).map((partition) => ({
      pipeline: name,
      partition,
    })),
  );
  return [
    ...stored,
    ...current.filter(({ pipeline, partition }) => !catalog.timetableOf(pipeline, partition)),
  ];
}

/** Makes a project's definitions the newest. Runs that have started keep theirs. */
export async function register(batch: Batch, release: Release): Promise<Registration> {
  const { tx, snapshot } = batch;
  const { project } = release;
  const hash = hashOf(release);
  const standing = await standingOf(batch, hash, release.deployedAt);
  if (standing !== "registered") return standing;

  const known = snapshot.catalog.pipelines;
  const changed = project.pipelines.filter(
    (pipeline) => known.get(pipeline.name)?.version !== pipeline.version,
  );
  const rows = JSON.stringify(
    changed.map((pipeline) => ({
      name: pipeline.name,
      version: pipeline.version,
      team: pipeline.team,
      text: stringifyJson(pipeline),
    })),
  );
  const given = "json_to_recordset($1) as p(name text, version text, team text, text text)";
  await tx.query(
    `insert into definitions (version, pipeline, definition, created_at)
     select version, name, text::json, $2 from ${given} on conflict do nothing`,
    [rows, snapshot.now],
  );
  await tx.query(
    `insert into pipelines (name, version, team, registered_at) select name, version, team, $2 from ${given}
     on conflict (name) do update set version = excluded.version, team = excluded.team, removed_at = null`,
    [rows, snapshot.now],
  );
  // A pipeline that is missing while a file is broken may well be in that file.
  if (!project.problems.some((problem) => problem.severity === "error")) {
    const names = new Set(project.pipelines.map((pipeline) => pipeline.name));
    const removed = [...known.keys()].filter((name) => !names.has(name));
    await tx.query("update pipelines set removed_at = $2 where name = any($1)", [removed, snapshot.now]);
  }
  await tx.query("update catalog set pools = $1", [JSON.stringify(project.settings.pools)]);
  await tx.query("insert into releases (hash, registered_at) values ($1, clock_timestamp())", [hash]);
  await batch.reloadCatalog();
  await syncTimetables(
    batch,
    await subjectsOf(batch),
    changed.map((pipeline) => pipeline.name),
  );
  await reopenLimits(batch);
  return "registered";
}
