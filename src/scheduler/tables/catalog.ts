import type { Sql } from "../../platform/storage/database.ts";
import type { Pipeline } from "../../model/pipeline.ts";
import type { Catalog } from "../../model/catalog.ts";
import { stringifyJson } from "../../model/json.ts";
import type { Partition, PartitionEdit } from "../../model/partition.ts";
import type { Pause, PauseScope } from "../../model/pause.ts";
import type { Team } from "../../model/settings.ts";
import type { Rename } from "../../model/renames.ts";

// Tables: catalog, definitions, pipelines, partitions, pauses.

/** With the database's clock, which the engine needs at the same moment. */
export function loadRevision(sql: Sql): Promise<{ revision: number; now: Date }[]> {
  return sql.query("select current_revision as revision, clock_timestamp() as now from catalog", []);
}

export function touchCatalog(sql: Sql): Promise<unknown> {
  return sql.query("update catalog set current_revision = current_revision");
}

export function nextRevision(sql: Sql): Promise<{ revision: number }[]> {
  return sql.query(
    "update catalog set current_revision = nextval('catalog_revisions') returning current_revision as revision",
  );
}

export function loadDefinitions(sql: Sql, versions: string[]): Promise<{ definition: Pipeline }[]> {
  return sql.query("select definition from definitions where version = any($1)", [versions]);
}

export function loadCatalogRow(sql: Sql): Promise<Pick<Catalog, "revision" | "installation" | "pools">[]> {
  return sql.query("select current_revision as revision, installation, pools from catalog");
}

export async function loadTeams(sql: Sql): Promise<Record<string, Team>> {
  const [row] = await sql.query<{ teams: Record<string, Team> }>("select teams from catalog");
  return row!.teams;
}

export function saveTeams(sql: Sql, teams: Record<string, Team>): Promise<unknown> {
  return sql.query("update catalog set teams = $1", [JSON.stringify(teams)]);
}

export async function currentVersions(sql: Sql): Promise<string[]> {
  const rows = await sql.query<{ version: string }>(
    "select version from pipelines where removed_at is null order by name",
  );
  return rows.map((row) => row.version);
}

export function deployedPipelines(sql: Sql): Promise<{ name: string; release: number }[]> {
  return sql.query("select name, release from pipelines where release is not null");
}

export async function savePipelines(sql: Sql, pipelines: Pipeline[], now: Date): Promise<void> {
  const rows = JSON.stringify(
    pipelines.map((pipeline) => ({
      name: pipeline.name,
      version: pipeline.version,
      team: pipeline.team,
      text: stringifyJson(pipeline),
    })),
  );
  const given = "json_to_recordset($1) as p(name text, version text, team text, text text)";
  await sql.query(
    `insert into definitions (version, pipeline, definition, created_at)
     select version, name, text::json, $2 from ${given} on conflict do nothing`,
    [rows, now],
  );
  await sql.query(
    `insert into pipelines (name, version, team, registered_at) select name, version, team, $2 from ${given}
     on conflict (name) do update set version = excluded.version, team = excluded.team, removed_at = null,
       renamed_to = null`,
    [rows, now],
  );
}

export function removePipelines(sql: Sql, names: string[], now: Date): Promise<unknown> {
  return sql.query("update pipelines set removed_at = $2 where name = any($1)", [names, now]);
}

/** Those of `names` that are not `deployed` have their files in each process's own folder. */
export function setReleaseOf(
  sql: Sql,
  names: string[],
  deployed: string[],
  release: number,
): Promise<unknown> {
  const text =
    "update pipelines set release = case when name = any($2) then $3::bigint end where name = any($1)";
  return sql.query(text, [names, deployed, release]);
}

export function savePools(sql: Sql, pools: Catalog["pools"]): Promise<unknown> {
  return sql.query("update catalog set pools = $1", [JSON.stringify(pools)]);
}

export async function wasEverRegistered(sql: Sql, pipeline: string): Promise<boolean> {
  return (await sql.query("select from pipelines where name = $1", [pipeline])).length > 0;
}

export function loadPartitions(sql: Sql): Promise<Partition[]> {
  return sql.query("select * from partitions order by set, key");
}

export function lockPartition(sql: Sql, set: string, key: string): Promise<Partition[]> {
  return sql.query("select * from partitions where set = $1 and key = $2 for update", [set, key]);
}

export function upsertPartition(
  sql: Sql,
  set: string,
  key: string,
  edit: PartitionEdit & Pick<Partition, "values" | "onlyFor">,
  sealed: string | null,
  now: Date,
): Promise<unknown> {
  return sql.query(
    `insert into partitions (set, key, timezone, "values", sealed_values, created_at, retired_at, only_for)
     values ($1, $2, $3, $4, $7, $6, case when not $5::bool then $6::timestamptz end, $8)
     on conflict (set, key) do update set timezone = coalesce($3, partitions.timezone),
       "values" = excluded."values", sealed_values = excluded.sealed_values, only_for = $8,
       retired_at = case when $5 then null else coalesce(partitions.retired_at, excluded.retired_at) end`,
    [
      set,
      key,
      edit.timezone ?? null,
      stringifyJson(edit.values),
      edit.active ?? null,
      now,
      sealed,
      edit.onlyFor,
    ],
  );
}

export function clearPartitionValues(sql: Sql, set: string, key: string): Promise<unknown> {
  return sql.query(
    `update partitions set "values" = '{}', sealed_values = null where set = $1 and key = $2 and retired_at is not null`,
    [set, key],
  );
}

export async function insertPause(sql: Sql, pause: Omit<Pause, "id">): Promise<Pause> {
  const [stored] = await sql.query<Pause>(
    `insert into pauses (kind, target, set, starts_at, ends_at, paused_by, reason)
     values ($1, $2, $3, $4, $5, $6, $7) returning *`,
    [pause.kind, pause.target, pause.set, pause.startsAt, pause.endsAt, pause.pausedBy, pause.reason],
  );
  return stored!;
}

/** One that is still to come ends as it begins. */
export function endPauses(sql: Sql, ids: number[], now: Date): Promise<Pause[]> {
  const text = "update pauses set ends_at = greatest(starts_at, $2) where id = any($1) returning *";
  return sql.query<Pause>(text, [ids, now]);
}

export function pausesEndingAfter(sql: Sql, time: Date): Promise<Pause[]> {
  return sql.query("select * from pauses where ends_at is null or ends_at > $1 order by id", [time]);
}

export function everPaused(sql: Sql): Promise<PauseScope[]> {
  return sql.query(`select distinct kind, target, "set" from pauses`);
}

export function loadPastNames(sql: Sql): Promise<{ name: string; renamedTo: string | null }[]> {
  return sql.query("select name, renamed_to from pipelines where removed_at is not null order by name");
}

/** The old name, and those that led to it, lead to the new one from now on. */
export async function renameInCatalog(sql: Sql, { from, to }: Rename, now: Date): Promise<void> {
  await sql.query(
    `update pipelines set renamed_to = nullif($2, name), removed_at = coalesce(removed_at, $3)
     where $1 in (name, renamed_to)`,
    [from, to, now],
  );
  await sql.query("update pauses set target = $2 where kind = 'pipeline' and target = $1", [from, to]);
}
