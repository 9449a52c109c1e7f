import type { Button } from "@slack/web-api";
import { ONBOARD_CITY } from "../../src/markets/city-request.ts";
import { CREDENTIALS_REFUSED } from "../../src/markets/mds/feed-error.ts";
import type { Incident, IncidentSubjects } from "../../src/model/incident.ts";
import type { Correction } from "../alerts/correction.ts";
import { button } from "../layout.ts";
import { RUNS_IN_BUTTON } from "../run-buttons.ts";

export const RETRY_ACTION = "markets.retry";
export const FAILED_CITIES_ACTION = "markets.failed";

/** These steps retry whatever may pass, so a failure at the first attempt means that a field is wrong. */
export const STEPS_THAT_JUDGE_FIELDS = [
  "check-credentials",
  "create-market",
  "read-first-days",
  "ingest-history",
];

/** Opens a failed onboarding's form, or a list of them. */
export function retryButton(failed: number[], style?: "primary"): Button {
  if (failed.length === 1) return button("Edit and retry", RETRY_ACTION, { runId: failed[0] }, { style });
  const runIds = failed.slice(0, RUNS_IN_BUTTON);
  const value = { runIds, others: failed.length - runIds.length };
  return button("Edit and retry", FAILED_CITIES_ACTION, value, { style });
}

export function correctionOf(incident: Incident & IncidentSubjects): ReturnType<Correction> {
  const { pipeline, task, error, failedOutright } = incident;
  // Refused credentials can be mended outside the form, after which a plain rerun does help.
  const replacesRerun = !error?.includes(CREDENTIALS_REFUSED);
  return pipeline === ONBOARD_CITY && STEPS_THAT_JUDGE_FIELDS.includes(task) && failedOutright.length > 0
    ? { button: retryButton(failedOutright, replacesRerun ? "primary" : undefined), replacesRerun }
    : undefined;
}
