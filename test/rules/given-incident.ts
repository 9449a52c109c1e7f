import type { IncidentDeadline, IncidentDetail } from "../../src/model/incident.ts";
import type { Mute } from "../../src/model/subscription.ts";
import { at, NOW } from "./given.ts";

/** An open failure of the pipeline "source". */
export function incidentOf(fields: Partial<IncidentDetail> = {}) {
  return {
    id: 41,
    kind: "failure",
    pipeline: "source",
    team: "data",
    partitions: [],
    openedAt: NOW,
    lastFailedAt: NOW,
    failedReruns: 0,
    acknowledgedAt: null,
    resolvedAt: null,
    held: [],
    deadlines: [],
    escalatedTo: [],
    ...fields,
  } as IncidentDetail;
}

export function deadlineOf(pipeline: string, fate: "safe" | "at-risk" | "missed") {
  return {
    pipeline,
    partition: "",
    task: "",
    date: "2027-02-01",
    dueAt: at("18:00"),
    expectedAt: null,
    state: fate === "missed" ? "missed" : "open",
    raised: fate !== "safe",
    pending: true,
  } as IncidentDeadline;
}

export function muteFor(recipient: string, target: string, fields: Partial<Mute> = {}): Mute {
  return { id: 1, recipient, scope: "pipeline", target, endsAt: at("13:00"), mutedBy: "U0ANA", ...fields };
}
