// Where incidents come from. Review and notifying know a source only by this interface.
import type { Incident, IncidentDetail } from "../../model/incident.ts";
import type { Ledger } from "../notify/notice.ts";
import type { AlertWork } from "../work.ts";
import { failedRun } from "./failed-run.ts";
import { lateRun } from "./late-run.ts";
import { outsideAlert } from "./outside-alert.ts";

/** The part of an incident's detail that only its source can tell, with what it concerns (`partitions`, `held`, `deadlines`). */
export type SourceDetails = Omit<
  IncidentDetail,
  keyof Incident | "owners" | "tags" | "runbook" | "timesThisWeek" | "mutedUntil" | "escalatedTo"
>;

export interface Assessment {
  details: SourceDetails;
  /** Its outside alert, where time has changed that. */
  alert?: Incident["alert"];
  /** When time alone will next change how it stands. */
  reviewAt?: Date | undefined;
  /** Nothing is left to put right. */
  recovered: boolean;
  /** It ended without being put right, as when its pipeline is removed. */
  abandoned?: boolean;
  /** If the incident had resolved itself, it is to be reopened. */
  relapsed: boolean;
  /** Called in a review once the state is decided, for what the source keeps of its own. */
  record?: (incident: Incident, ledger: Ledger) => Promise<void>;
}

export interface Source {
  /** Follows the incident's name in a title. */
  summary: string;
  /** The subscriptions that hear of its cause. With `sla`, only the deadlines that the cause threatens are announced. */
  alertKind: "failure" | "sla";
  /** How an incident stands now. It changes nothing. */
  assess(work: AlertWork, incident: Incident): Promise<Assessment>;
}

export const SOURCES: Record<Incident["kind"], Source> = {
  failure: failedRun,
  late: lateRun,
  outside: outsideAlert,
};

/** Whether the cause is worth an alert by itself, with no deadline in danger. */
export function alertsOnCause({ kind }: Pick<Incident, "kind">): boolean {
  return SOURCES[kind].alertKind === "failure";
}
