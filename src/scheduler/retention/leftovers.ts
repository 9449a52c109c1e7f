import { DAY, later } from "../../model/clock.ts";
import type { Services } from "../../services.ts";

const ROWS_IN_STEP = 1000;

interface Leftover {
  table: string;
  /** It may use `cutoff`, which is `keep` before now. */
  where: string;
  /** Default: as long as run details. */
  keep?: number;
  /** A further statement, over the rows just `deleted`. */
  andThen?: string;
}

/** The first rows by a rising key. They are the oldest, so there is no need to read on through the young ones. */
function oldest(table: string, key: string): string {
  return `${key} = any (array(select ${key} from ${table} order by ${key} limit ${ROWS_IN_STEP}))`;
}

const LEFTOVERS: Leftover[] = [
  {
    table: "events",
    where: `${oldest("events", "seq")} and received_at < cutoff and at < cutoff`,
    andThen: "delete from event_uses where event_seq = any (array(select seq from deleted))",
  },
  {
    // A limit with no row reads as unused.
    table: "limits",
    where: `used = 0 and parked = 0 and not exists (
      select from json_array_elements_text(cooling) as free_at
      where free_at::float8 > date_part('epoch', cutoff) * 1000)`,
    keep: 0,
  },
  { table: "workers", where: "seen_at < now() - interval '1 day'" },
  {
    table: "run_backups",
    where:
      "created_at <= cutoff and exists (select from runs where id = run_id and runs.finished_at is not null)",
    keep: 0,
  },
  { table: "reruns", where: "created_at < cutoff" },
  { table: "mutes", where: "ends_at < cutoff", keep: 30 * DAY },
  // These three pile up if Datadog is switched off, or only some processes have its key.
  {
    table: "changes",
    where: "reader = 'metrics' and (items -> 0 ->> 'at')::float8 < date_part('epoch', cutoff) * 1000",
    keep: DAY,
  },
  { table: "metric_notes", where: "at < cutoff", keep: DAY },
  { table: "datadog_unsent", where: "at < cutoff", keep: 7 * DAY },
  {
    // Ids that were drawn and never used.
    table: "untallied_runs",
    where: "noted_at < now() - interval '1 hour' and not exists (select from runs where id = run_id)",
  },
];

/** Deletes one step of each kind of row that nothing needs any more. True if some kind has more. */
export async function pruneLeftovers({ db, project }: Services, now: Date): Promise<boolean> {
  let more = false;
  for (const { table, where, keep = project.settings.retention.runs, andThen } of LEFTOVERS) {
    const deleted = await db.search(
      `with deleted as (
         delete from ${table} where ctid = any (array(
           select ${table}.ctid from ${table}, (select $1::timestamptz as cutoff) given
           where ${where} limit ${ROWS_IN_STEP} for update of ${table} skip locked
         )) returning *
       ) ${andThen ? `, further as (${andThen})` : ""}
       select 1 from deleted`,
      [later(now, -keep)],
    );
    more ||= deleted.length === ROWS_IN_STEP;
  }
  return more;
}
