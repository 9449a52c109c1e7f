// Turns what senders have said into incidents.
import { later, MINUTE } from "../../model/clock.ts";
import {
  FLAPPING_WITHIN,
  type OutsideAlert,
  type RoutedNotification,
  SETTLES_AFTER,
} from "../../model/outside-alert.ts";
import { inSavepoints } from "../../platform/storage/isolate.ts";
import { sortCause } from "../incidents/classify.ts";
import {
  findStored,
  openIncident,
  saveIncident,
  type StoredIncident,
  updateIncident,
} from "../tables/incidents/incidents.ts";
import { markRead, unreadAlerts, type HeardAlert } from "../tables/outside-alerts.ts";
import type { AlertWork } from "../work.ts";
import type { Alert } from "../../model/incident.ts";
import { takeEarlierFailures } from "./explain.ts";

const BATCH = 100;
/** Monitoring waits a few minutes before it fires, and tasks fail meanwhile. */
const FAILURES_BEFORE = 10 * MINUTE;

function fired(before: OutsideAlert | undefined, told: RoutedNotification, heardAt: number): OutsideAlert {
  const { text: _text, link: _link, team: _team, ...facts } = told;
  const again = before?.status === "cleared" && {
    firedAgainAt: heardAt,
    flapping: heardAt - before.clearsAt! <= FLAPPING_WITHIN,
  };
  return { ...before, ...facts, ...again, status: "firing", heardAt, clearsAt: undefined, silences: 0 };
}

function resolved(alert: OutsideAlert, heardAt: number): OutsideAlert {
  if (alert.status !== "firing") return alert;
  const ending = alert.flapping
    ? ({ status: "settling", clearsAt: heardAt + SETTLES_AFTER } as const)
    : ({ status: "cleared", clearsAt: heardAt } as const);
  return { ...alert, ...ending, heardAt, silences: 0 };
}

/** Whether a firing notification still belongs to the alert's last incident. */
function goesOn({ alert, resolvedAt, resolvedBy }: StoredIncident, heardAt: number): boolean {
  if (!resolvedAt) return true;
  return !resolvedBy && heardAt - (alert!.clearsAt ?? 0) <= FLAPPING_WITHIN;
}

/** A sender's label may spell a team's name in another case. */
function teamOf({ catalog }: AlertWork, { team }: RoutedNotification): string | undefined {
  if (team === null) return undefined;
  return [...catalog.teams.keys()].find((one) => one.toLowerCase() === team.toLowerCase()) ?? team;
}

/** Returns the incident that the alert now has, if any. */
async function readAlert(work: AlertWork, heard: HeardAlert): Promise<number | null> {
  const { tx, now } = work;
  const { key, unreadFiring: told } = heard;
  const heardAt = +heard.heardAt;
  let id = heard.incidentId;
  const last = id === null ? undefined : await findStored(tx, id);
  // Someone closed it while it fired, and this only repeats what they closed.
  const wasClosed = last?.resolvedBy && last.alert!.status === "firing" && told && told.at <= last.alert!.at;
  if (told && !wasClosed) {
    const before = last && goesOn(last, heardAt) ? last.alert! : undefined;
    const outside = fired(before, told, heardAt);
    const alert: Alert = {
      source: "outside",
      labels: { pipeline: "", task: "", team: teamOf(work, told) },
      fingerprint: key,
      error: told.text,
      attempts: 0,
      link: told.link,
      cause: told.holds.length > 0 ? "infrastructure" : sortCause(told.text),
      outside,
    };
    if (before) await updateIncident(tx, id!, alert, now);
    else id = await openIncident(tx, alert, now);
    if (told.holds.length > 0 && !before?.holds.length)
      await takeEarlierFailures(work, id!, told.holds, later(heard.heardAt, -FAILURES_BEFORE));
  }
  const incident = heard.firing || id === null ? undefined : await findStored(tx, id);
  if (incident) await saveIncident(tx, { ...incident, alert: resolved(incident.alert!, heardAt) }, now);
  return id;
}

/** True if more are waiting. `key` narrows it to one alert. */
export async function readOutsideAlerts(work: AlertWork, key?: string): Promise<boolean> {
  const unread = await unreadAlerts(work.tx, BATCH, key);
  const bad = await inSavepoints(work, "an outside alert", unread, async (some) => {
    for (const heard of some) await markRead(work.tx, heard.key, await readAlert(work, heard));
  });
  // Its sender's next notification tries it again.
  for (const heard of bad) await markRead(work.tx, heard.key, heard.incidentId);
  return unread.length === BATCH;
}
