import type { Incident } from "../../model/incident.ts";
import { HAS_FAILED } from "./failures.ts";
import type { AlertWork } from "./incident-store.ts";
import type { Ledger } from "../notify/ledger.ts";

interface Rerun {
  id: string;
  requestedBy: string;
  running: boolean;
  failed: boolean;
}

/** Whoever reruns an incident's cause is on it, so the incident is acknowledged until that rerun fails or is cancelled. */
export async function acknowledgeByRerun(
  { tx, now }: AlertWork,
  incident: Incident,
  ledger: Ledger,
): Promise<void> {
  if (incident.resolvedAt || (incident.acknowledgedAt && !ledger.acknowledgingRerun)) return;
  const reruns = await tx.query<Rerun>(
    `select reruns.id, requested_by, bool_or(runs.finished_at is null) as running,
       bool_or(${HAS_FAILED("runs")} or runs.state = 'cancelled') as failed
     from incident_runs join runs on runs.id = run_id join reruns on reruns.id = runs.group_id
     where incident_id = $1 and role = 'cause' and runs.generation > 1 and reruns.created_at >= $2
     group by reruns.id order by reruns.created_at desc`,
    [incident.id, incident.openedAt],
  );
  const sound = reruns.filter(({ failed }) => !failed);
  if (incident.acknowledgedAt && sound.some(({ id }) => id === ledger.acknowledgingRerun)) return;
  const rerun = sound.find(({ running }) => running);
  ledger.acknowledgingRerun = rerun?.id;
  incident.acknowledgedAt = rerun ? now : null;
  incident.acknowledgedBy = rerun?.requestedBy ?? null;
}
