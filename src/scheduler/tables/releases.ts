// Tables: releases, release_files.
import { stringifyJson } from "../../model/json.ts";
import type { RecentDeploy, Release } from "../../model/release.ts";
import type { Sql } from "../../platform/storage/database.ts";

/** Of each project: how many releases can be gone back to. */
export const RELEASES_KEPT = 10;
const SEARCHED_RELEASES = 50;

export async function insertRelease(sql: Sql, release: Omit<Release, "id">): Promise<Release> {
  const { project, hash, registeredAt, deployedBy, why, files, versions, previous, restores } = release;
  const [settings, changes] = [stringifyJson(release.settings), stringifyJson(release.changes)];
  const [stored] = await sql.query<Release>(
    `insert into releases (project, hash, registered_at, deployed_by, why, files, versions, previous, restores, settings, changes)
     values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11) returning *`,
    [project, hash, registeredAt, deployedBy, why, files, versions, previous, restores, settings, changes],
  );
  return stored!;
}

export async function loadRelease(sql: Sql, id: number): Promise<Release | undefined> {
  return (await sql.query<Release>("select * from releases where id = $1", [id]))[0];
}

/** The one in effect. */
export async function currentRelease(sql: Sql, project: string): Promise<Release | undefined> {
  const text = "select * from releases where project = $1 order by id desc limit 1";
  return (await sql.query<Release>(text, [project]))[0];
}

/** Of every project, by name. */
export function currentReleases(sql: Sql): Promise<Release[]> {
  return sql.search(
    "select * from releases where id in (select max(id) from releases group by project) order by project",
  );
}

/** Newest first, from before the id in `cursor`. */
export function findReleases(
  sql: Sql,
  { project, cursor }: { project?: string | undefined; cursor?: string | undefined },
  limit: number,
): Promise<Release[]> {
  return sql.search(
    `select * from releases where ($1::text is null or project = $1) and ($2::bigint is null or id < $2)
     order by id desc limit $3`,
    [project ?? null, cursor ?? null, limit],
  );
}

/** Oldest first. */
export async function claimUnannouncedReleases(sql: Sql, limit: number): Promise<Release[]> {
  const claimed = await sql.query<Release>(
    `update releases set announced = true
     where id in (select id from releases where not announced order by id limit $1 for update skip locked) returning *`,
    [limit],
  );
  return claimed.sort((a, b) => a.id - b.id);
}

/** The project's last release between the two times. One that `start` registered counts only if it changed the pipeline. */
export async function deployBefore(
  sql: Sql,
  project: string,
  pipeline: string,
  from: Date,
  to: Date,
): Promise<RecentDeploy | undefined> {
  const [found] = await sql.query<RecentDeploy>(
    `select id, project, registered_at, deployed_by, why, files, previous, restores,
       id = (select max(id) from releases where project = $1) as current
     from (select * from releases where project = $1 order by id desc limit ${SEARCHED_RELEASES}) recent
     where registered_at between $3 and $4
       and (files is not null or jsonb_exists((changes -> 'changed')::jsonb, $2))
     order by id desc limit 1`,
    [project, pipeline, from, to],
  );
  return found;
}

/** Whether any release has had these definitions, and whether any has had this SIGNALBOX_RELEASE. */
export async function seenBefore(
  sql: Sql,
  hash: string,
  label: string,
): Promise<{ hash: boolean; label: boolean }> {
  const [seen] = await sql.search<{ hash: boolean; label: boolean }>(
    `select exists (select from releases where hash = $1) as hash,
       exists (select from releases where files is null and settings ->> 'label' = $2) as label`,
    [hash, label],
  );
  return seen!;
}

export async function saveFiles(
  sql: Sql,
  project: string,
  digest: string,
  archive: Uint8Array,
): Promise<void> {
  await sql.query(
    `insert into release_files (digest, project, archive) values ($1, $2, $3)
     on conflict (digest) do update set uploaded_at = now()`,
    [digest, project, archive],
  );
}

export async function hasFiles(sql: Sql, digest: string): Promise<boolean> {
  return (await sql.query("select from release_files where digest = $1", [digest])).length > 0;
}

/** From now on only releases keep them. False if they are not there. */
export async function takeUpload(sql: Sql, digest: string): Promise<boolean> {
  const text = "update release_files set uploaded_at = 'epoch' where digest = $1 returning digest";
  return (await sql.query(text, [digest])).length > 0;
}

export async function loadArchive(sql: Sql, digest: string): Promise<Uint8Array | undefined> {
  const text = "select archive from release_files where digest = $1";
  return (await sql.query<{ archive: Uint8Array }>(text, [digest]))[0]?.archive;
}

/** A run that has not started will take its pipeline's release, which for a removed pipeline is an old one. */
const OF_OPEN_RUNS = `select case when state = 'running' then runs.release else pipelines.release end as id
  from runs join pipelines on pipelines.name = runs.pipeline where finished_at is null`;

/** The deployed releases that tasks may be run from. */
export function releasesInUse(
  sql: Sql,
): Promise<(Pick<Release, "id" | "settings"> & { files: string; current: boolean })[]> {
  return sql.search(
    `with newest as (select max(id) as id from releases group by project)
     select id, files, settings, id in (select id from newest) as current from releases
     where files is not null and id in (select id from newest union ${OF_OPEN_RUNS})`,
  );
}

const OLD_RELEASES = `with whole as (
    select id, previous, row_number() over (partition by project order by id desc) as age
    from releases where versions is not null)
  select id from whole where age > ${RELEASES_KEPT}
  except select previous from whole where age = 1 except ${OF_OPEN_RUNS}`;
// An upload may be waiting for its release, while a worker tries its setup.
const UNUSED_FILES = `release_files where uploaded_at < now() - interval '2 hours'
  and digest not in (select files from releases where versions is not null and files is not null)`;

export async function hasOldReleases(sql: Sql): Promise<boolean> {
  const rows = await sql.search(
    `select from (${OLD_RELEASES}) old union all select from ${UNUSED_FILES} limit 1`,
  );
  return rows.length > 0;
}

/** Old releases stay in the history, without their files. Call it under the engine's lock, so that no run starts meanwhile. */
export async function pruneReleases(sql: Sql): Promise<void> {
  await sql.search(
    `update releases set versions = null, settings = json_build_object('label', settings -> 'label')
     where id in (${OLD_RELEASES})`,
  );
  await sql.search(`delete from ${UNUSED_FILES}`);
}
