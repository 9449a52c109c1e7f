import type { Button } from "@slack/web-api";
import type { Incident, IncidentSubjects } from "../../src/model/incident.ts";

/** An extension's button for mending an incident. It replaces Rerun where running the same again cannot help. */
export type Correction = (
  incident: Incident & IncidentSubjects,
) => { button: Button; replacesRerun: boolean } | undefined;

let offered: Correction[] = [];

/** Set once for the process, at its start. */
export function offerCorrections(corrections: Correction[]): void {
  offered = corrections;
}

export const correctionOf: Correction = (incident) => offered.map((each) => each(incident)).find(Boolean);
