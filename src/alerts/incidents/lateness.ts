import type { Incident } from "../../model/incident.ts";
import type { Run } from "../../model/run.ts";
import { holdupOf } from "../forecast/bottleneck.ts";
import type { Outlook } from "../forecast/critical-path.ts";
import { recordFailures } from "./failures.ts";
import {
  addMembers,
  openIncident,
  rediagnose,
  type AlertWork,
  type Diagnosis,
  type Member,
} from "./incident-store.ts";
import { rootCauses } from "./root-cause.ts";
import { pauseOf, type RunStep } from "../forecast/steps.ts";

/** A deadline that is held up, at risk or missed. One whose run has since succeeded has no bottleneck left. */
export interface Lateness {
  deadline: Pick<Run, "pipeline" | "partition" | "generation"> & {
    runId: number;
    state: string;
    heldUpBy: string | null;
    incidentId: number | null;
  };
  /** It had been called at risk before this look. */
  warned: boolean;
  bottleneck?: RunStep;
  /** The bottleneck's own. */
  outlook?: Outlook | undefined;
  /** It is not at risk yet: a failure holds it up, but should be put right in time. */
  hasTime?: boolean;
}

interface Blamed extends Lateness {
  root: Pick<Run, "pipeline" | "partition">;
  run: Run | undefined;
}

async function blame({ tx, now }: AlertWork, late: Lateness[]): Promise<Blamed[]> {
  const done = await tx.query<Run>("select * from runs where id = any ($1)", [
    late.filter(({ bottleneck }) => !bottleneck).map(({ deadline }) => deadline.runId),
  ]);
  const doneById = new Map(done.map((run) => [run.id, run]));
  const heads = late.map(({ deadline, bottleneck }) =>
    bottleneck ? bottleneck.run : doneById.get(deadline.runId),
  );
  const suspects = heads.flatMap((run, index) => {
    const { outlook } = late[index]!;
    const end = outlook?.finish ?? (run?.finishedAt ?? now).getTime();
    return run && !outlook?.stuck && !outlook?.pause ? [{ run, end }] : [];
  });
  const roots = await rootCauses(tx, suspects);
  return late.map((one, index) => {
    const head = heads[index];
    const run = head && (roots.get(head.id) ?? head);
    return { ...one, run, root: run ?? one.bottleneck ?? one.deadline };
  });
}

type Candidate = Pick<Incident, "id" | "kind" | "pipeline" | "resolvedAt" | "resolvedBy"> & {
  runIds: number[];
  partitions: string[];
};

function candidatesFor({ tx }: AlertWork, blamed: Blamed[]): Promise<Candidate[]> {
  return tx.query(
    `select id, kind, pipeline, resolved_at, resolved_by,
       array(select run_id from incident_runs where incident_id = id and role = 'cause' and run_id = any ($2)) as run_ids,
       array(select distinct partition from incident_runs where incident_id = id and role = 'cause') as partitions
     from incidents where id in (
       select id from incidents where resolved_at is null and pipeline = any ($1)
       union select incident_id from incident_runs where run_id = any ($2) and role = 'cause')
     order by kind, id desc`,
    [[...new Set(blamed.map(({ root }) => root.pipeline))], blamed.flatMap(({ run }) => run?.id ?? [])],
  );
}

/** The incident about this very run, even if resolved; else one that its pipeline has open. */
function incidentFor(
  { deadline, warned, root, run, outlook }: Blamed,
  candidates: Candidate[],
): Candidate | undefined {
  const canTell = ({ id, kind, pipeline, resolvedAt, resolvedBy }: Candidate): boolean => {
    const mayReopen = !resolvedBy && (kind === "late" || !!outlook?.stuck);
    if (!resolvedAt || mayReopen) return true;
    // One that is over for good can be neither acknowledged nor escalated. So it is no place for a dependant's miss
    // that still needs someone, nor a failure's for a first warning.
    if (deadline.state === "missed" && outlook && deadline.pipeline !== pipeline) return false;
    return kind === "late" || (warned && id === deadline.incidentId);
  };
  const open = candidates.filter(({ pipeline, resolvedAt }) => pipeline === root.pipeline && !resolvedAt);
  return (
    candidates.find((candidate) => run && candidate.runIds.includes(run.id) && canTell(candidate)) ??
    open.find(
      ({ kind, partitions }) =>
        kind === "late" || (run?.state !== "succeeded" && partitions.includes(root.partition)),
    )
  );
}

/** Sets each deadline's `incidentId` and `heldUpBy` to its root cause, opening an incident only if that has none. */
export async function attachToIncidents(work: AlertWork, late: Lateness[]): Promise<void> {
  if (late.length === 0) return;
  const blamed = await blame(work, late);
  // A symptom can be noticed before its cause has been read, and must not be announced in its place.
  await recordFailures(
    work,
    blamed.flatMap(({ run }) => run?.id ?? []),
  );
  const candidates = await candidatesFor(work, blamed);
  const inUse = await work.tx.query<{ id: number; pipeline: string }>(
    "select id, pipeline from incidents where id = any ($1) and resolved_at is null",
    [late.flatMap(({ deadline }) => deadline.incidentId ?? [])],
  );
  const stillOpen = new Map(inUse.map(({ id, pipeline }) => [id, pipeline]));
  const diagnoses = new Map<number, Diagnosis>();
  const members: Member[] = [];

  for (const one of blamed) {
    const { deadline, root, run, bottleneck, outlook } = one;
    let incident = incidentFor(one, candidates);
    // The bottleneck moves down the path as work finishes. Only a failure is worth leaving an open thread for.
    if (
      stillOpen.has(deadline.incidentId!) &&
      incident?.id !== deadline.incidentId &&
      incident?.kind !== "failure"
    ) {
      deadline.heldUpBy ??= stillOpen.get(deadline.incidentId!)!;
      continue;
    }
    const pause = outlook?.pause ?? (outlook?.stuck && pauseOf(work.catalog, root, work.now));
    const holdup = holdupOf(run, bottleneck, pause);
    const found: Diagnosis = {
      kind: "late",
      pipeline: root.pipeline,
      signature: "",
      attempts: 0,
      link: null,
      ...holdup,
    };
    if (!incident) {
      const id = await openIncident(work, found);
      candidates.push(
        (incident = {
          id,
          kind: "late",
          pipeline: root.pipeline,
          resolvedAt: null,
          resolvedBy: null,
          runIds: [],
          partitions: [],
        }),
      );
    }
    if (incident.kind === "late") {
      diagnoses.set(incident.id, found);
      if (run) members.push({ incidentId: incident.id, role: "cause", run });
    }
    members.push({ incidentId: incident.id, role: "held", run: { ...deadline, id: deadline.runId } });
    deadline.incidentId = incident.id;
    deadline.heldUpBy = one.hasTime ? null : root.pipeline;
  }
  for (const [id, found] of diagnoses) await rediagnose(work, id, found);
  await addMembers(work, members);
}
