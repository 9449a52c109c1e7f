import { DAY, later } from "../../model/clock.ts";
import type { Incident, IncidentDeadline, IncidentDetail } from "../../model/incident.ts";
import type { Run } from "../../model/run.ts";
import { EVERYONE, type Mute } from "../../model/subscription.ts";
import { HAS_FAILED } from "./failures.ts";
import { INCIDENT_COLUMNS } from "./incident-list.ts";
import { runsBelow, type AlertWork, type Member } from "./incident-store.ts";
import type { Ledger } from "../notify/ledger.ts";
import { muteOfCause } from "../notify/mute.ts";
import { withSubjects } from "./subjects.ts";

export interface StoredIncident extends Incident {
  ledger: Ledger;
}

export interface Assessment {
  detail: IncidentDetail;
  heldRuns: Member["run"][];
  /** Nothing is left to put right. */
  recovered: boolean;
  /** All that failed was removed or retired without having been put right. */
  abandoned: boolean;
}

export const STORED_COLUMNS = `${INCIDENT_COLUMNS}, ledger`;

/**
 * True once a later slot of the same pipeline and partition has succeeded since. A backfill proves nothing about today.
 * An ad hoc run has no later slot: see `noteRedone`.
 */
const SUPERSEDED = (run: string): string => `case when ${run}.slot is not null
  then exists (select from runs next where (next.pipeline, next.partition) = (${run}.pipeline, ${run}.partition)
    and next.slot > ${run}.slot and next.state = 'succeeded' and next.origin <> 'backfill'
    and (next.finished_at > ${run}.finished_at or ${run}.origin = 'schedule' and next.finished_at = ${run}.finished_at))
  else (select redone from incident_runs where run_id = ${run}.id and role = 'cause'
    order by generation desc, redone desc limit 1) is true end`;

/** The run that stands for one partition's failures: the newest that has not been put right, else the newest. */
interface FailedRun extends Run {
  total: number;
  failed: number;
  redone: number;
  rerunning: number;
  failedReruns: number;
  lastFailedAt: Date;
  /** Its runs that have been neither put right nor given up on. */
  unsettled: number[] | null;
  superseded: boolean;
}

function causesOf({ tx }: AlertWork, { id, resolvedAt }: Incident): Promise<FailedRun[]> {
  return tx.query(
    `with cause as (
       select runs.*, member.generation as failed_generation, member.joined_at, member.redone,
         -- What a run does after its incident is over belongs to a new one.
         runs.state in ('succeeded', 'skipped') or ($2 and runs.generation > member.generation) as settled
       from incident_runs member join runs on runs.id = run_id where incident_id = $1 and role = 'cause'
     ), grouped as (
       select (array_agg(id order by settled, redone, slot desc, id desc))[1] as id, count(*) as total,
         count(*) filter (where not settled and not redone and ${HAS_FAILED("cause")}) as failed,
         count(*) filter (where not settled and redone and state = 'failed') as redone,
         count(*) filter (where not settled and finished_at is null and generation > failed_generation) as rerunning,
         sum(failed_generation - 1) as failed_reruns, max(joined_at) as last_failed_at,
         array_agg(id) filter (where not settled) as unsettled
       from cause group by partition, slot is null
     )
     select runs.*, grouped.*, unsettled is not null and ${SUPERSEDED("runs")} as superseded
     from grouped join runs using (id) order by unsettled is null, last_failed_at desc, runs.id desc`,
    [id, resolvedAt !== null],
  );
}

function deadlinesOf({ tx }: AlertWork, incidentId: number): Promise<IncidentDeadline[]> {
  return tx.query(
    `select shown.*, runs.slot, runs.cadence, runs.zone,
       shown.finished_at is null and coalesce(runs.skip, 'missed') = 'missed'
         and (runs.slot is not null or runs.state <> 'cancelled')
         and (runs.finished_at is null or not ${SUPERSEDED("runs")}) as pending
     from (
       select distinct on (pipeline, partition, task, state, finished_at is null, unraised)
         run_id, task, pipeline, partition, date, state, due_at, finished_at, expected_at, fix_by,
         at_risk_at is not null as raised,
         count(*) over (partition by pipeline, partition, task, state, finished_at is null, unraised)
       from deadlines, lateral (select state = 'open' and at_risk_at is null as unraised) held
       where incident_id = $1 and state <> 'waived'
       order by pipeline, partition, task, state, finished_at is null, unraised,
         case when state = 'open' then due_at end, due_at desc
     ) shown join runs on runs.id = run_id order by due_at, run_id, task`,
    [incidentId],
  );
}

/** Its pipeline was removed or its partition retired, so it will never recover. */
function isGone(
  { catalog }: AlertWork,
  { pipeline, partition }: Pick<Run, "pipeline" | "partition">,
): boolean {
  const definition = catalog.pipelines.get(pipeline);
  return (
    !definition || !!(definition.partitions && catalog.partition(definition.partitions, partition)?.retiredAt)
  );
}

export async function assessIncident(
  work: AlertWork,
  stored: StoredIncident,
  mutes: Mute[],
): Promise<Assessment> {
  const { ledger, ...incident } = stored;
  const failure = incident.kind === "failure";
  const causes = await causesOf(work, incident);
  const live = failure ? causes.filter((cause) => cause.unsettled && !isGone(work, cause)) : [];
  const unrecovered = live.filter((cause) => !cause.superseded);
  const heldRuns =
    live.length > 0
      ? await runsBelow(
          work,
          live.flatMap((cause) => cause.unsettled!),
          unrecovered,
        )
      : [];
  const deadlines = await deadlinesOf(work, incident.id);
  for (const deadline of deadlines) deadline.pending &&= !isGone(work, deadline);
  const [week] = await work.tx.query<{ times: number }>(
    "select count(*) as times from incidents where pipeline = $1 and kind = $2 and opened_at > $3 and id <= $4",
    [incident.pipeline, incident.kind, later(incident.openedAt, -7 * DAY), incident.id],
  );

  const [named] = await withSubjects(work.tx, work.catalog, [incident]);
  const definition = work.catalog.pipelines.get(incident.pipeline);
  const sum = (field: "total" | "failed" | "redone" | "rerunning" | "failedReruns"): number =>
    causes.reduce((total, cause) => total + cause[field], 0);
  const partitionsOf = (runs: Run[]): string[] =>
    [...new Set(runs.map((run) => run.partition))].filter(Boolean).sort();
  const held = new Map(
    heldRuns.map(({ pipeline, partition }) => [`${pipeline}\n${partition}`, { pipeline, partition }]),
  );
  const partitions = partitionsOf(causes);
  return {
    heldRuns,
    abandoned:
      failure &&
      causes.length > 0 &&
      causes.every((cause) => cause.unsettled && !cause.superseded && isGone(work, cause)),
    recovered: failure
      ? unrecovered.length + heldRuns.length === 0
      : !deadlines.some(({ pending }) => pending),
    detail: {
      ...named!,
      owners: definition?.owners ?? [],
      runbook: definition?.runbook,
      run: unrecovered[0] ?? causes[0],
      runs: sum("total"),
      partitions,
      unrecovered: partitionsOf(unrecovered),
      failed: sum("failed"),
      redone: sum("redone"),
      rerunning: failure ? sum("rerunning") : 0,
      failedReruns: sum("failedReruns"),
      lastFailedAt: new Date(
        Math.max(incident.openedAt.getTime(), ...causes.map((cause) => cause.lastFailedAt.getTime())),
      ),
      held: [...held.values()],
      deadlines,
      timesThisWeek: week!.times,
      mutedUntil: muteOfCause(mutes, EVERYONE, { ...incident, partitions })?.endsAt,
      escalatedTo: ledger.escalatedTo ?? [],
    },
  };
}
