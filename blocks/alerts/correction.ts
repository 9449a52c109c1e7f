import type { Button } from "@slack/web-api";
import type { Incident, IncidentSubjects } from "../../src/model/incident.ts";

/** An extension's button to take the place of an incident's Rerun, where running it as it is cannot help. */
export type Correction = (incident: Incident & IncidentSubjects) => Button | undefined;

let offered: Correction[] = [];

/** Set once for the process, at its start. */
export function offerCorrections(corrections: Correction[]): void {
  offered = corrections;
}

export const correctionOf: Correction = (incident) => offered.map((each) => each(incident)).find(Boolean);
