import type { Signalbox } from "../../src/app.ts";
import { addDays } from "../../src/model/calendar/dates.ts";
import { dateIn, timeIn } from "../../src/model/calendar/zones.ts";
import { type Actor, SYSTEM } from "../../src/model/permissions.ts";
import { HOUR, later, systemClock } from "../../src/model/clock.ts";
import { putPartition } from "../../src/operations/pipelines/catalog.ts";
import { pause } from "../../src/operations/pauses/pause.ts";
import { rerun } from "../../src/operations/reruns/rerun.ts";
import { postBeat } from "../../src/operations/runs/heartbeats.ts";
import { trigger } from "../../src/operations/runs/trigger.ts";
import { liveUntil, ManualClock, POLLING_DUTIES } from "../fast-forward.ts";
import type { Local } from "./local.ts";
import { failedBefore } from "../../src/scheduler/tables/runs/reported.ts";
import { deployExampleProjects, deployFareChanges } from "./example-projects.ts";

// Nothing here writes a result: the real engine runs the examples, and this file acts as its users.

/** Moved by hand through the past, and then follows the real time. */
export class CatchingUpClock extends ManualClock {
  live = false;

  override get standing(): boolean {
    return !this.live;
  }

  override now(): Date {
    return this.live ? systemClock.now() : super.now();
  }
}

export interface Replay {
  local: Local;
  clock: CatchingUpClock;
  signal: AbortSignal;
  onStride: () => void;
}

const OPERATOR: Actor = { kind: "slack", id: "U0OPS", groups: ["S0OPS"], standing: "member" };
const STRIDE = 3 * HOUR;
const BACKUP_HOUR = 3;
const WORKING_HOURS = { from: 6, to: 20 };
// A market syncs every five minutes, so the first one comes late: just long enough ago to have had a shift.
const MARKET_AGE = 1.5 * HOUR;
const MARKET_ZONE = "Europe/Lisbon";

const WELCOME = `Welcome. Signalbox has been running our example pipelines for a week, and its daily digests are in <#C0DATA>.
Last night's ingest failed and is holding up today's reports: it is in <#C0ALERTS>, with a *Rerun* button.
For more, pick something under *Try*, or type \`/pipelines help\`.`;

export async function makeHistory(replay: Replay): Promise<void> {
  const { app, operator } = replay.local;
  await deployExampleProjects(app.services);
  for (const key of ["transit-authority", "university"]) {
    const values = { dataset: key.replace("-", "_") };
    await putPartition(app.services, SYSTEM, { set: "client", key, values });
  }
  await liveThrough(replay, later(systemClock.now(), -MARKET_AGE));
  await deployFareChanges(app.services);
  const feed = { mdsUrl: operator.cityUrl("Lisbon"), mdsToken: operator.token, historyDays: 1 };
  const thisHour = new Date(Math.round(+systemClock.now() / HOUR) * HOUR);
  const shifts = [0, 8, 16].map((hours) => timeIn(later(thisHour, hours * HOUR), MARKET_ZONE)).sort();
  const fleet = { shifts, vans: 4, vanCapacity: 30 };
  const params = { city: "Lisbon", operator: "Acme", timezone: MARKET_ZONE, ...feed, ...fleet };
  await trigger(app.services, OPERATOR, { pipeline: "onboard-city", params });
  await goLive(replay);
  replay.local.slack?.state.messages.post({ channel: "C0GENERAL", user: OPERATOR.id }, { text: WELCOME });
}

/** Lives through the time that the demo was off. */
export async function catchUp(replay: Replay): Promise<void> {
  const { services } = replay.local.app;
  await deployExampleProjects(services);
  const until = later(systemClock.now(), -HOUR);
  // One sync at the end reads all that was missed.
  for (const target of until > replay.clock.now() ? ["mds-sync", "optimise-placement"] : []) {
    const { pauses } = await services.engine.catalog();
    if (pauses.some((each) => each.target === target && !each.endsAt)) continue;
    await pause(services, SYSTEM, { kind: "pipeline", target, until, why: "The demo was off" });
  }
  await goLive(replay);
}

async function goLive(replay: Replay): Promise<void> {
  await liveThrough(replay, systemClock.now());
  replay.clock.live = true;
  await replay.local.app.tick();
}

async function liveThrough({ local: { app }, clock, signal, onStride }: Replay, end: Date): Promise<void> {
  while (clock.now() < end) {
    signal.throwIfAborted();
    const nextStop = (Math.floor(+clock.now() / STRIDE) + 1) * STRIDE;
    await liveUntil(app, clock, new Date(Math.min(nextStop, +end)), POLLING_DUTIES);
    const hour = clock.now().getUTCHours();
    if (hour === BACKUP_HOUR && +clock.now() === nextStop) await reportBackup(app);
    if (hour >= WORKING_HOURS.from && hour < WORKING_HOURS.to) await mendFailures(app);
    onStride();
  }
}

/** Stands in for the cron job that `database-backup` watches. */
async function reportBackup({ services }: Signalbox): Promise<void> {
  await postBeat(services, SYSTEM, "database-backup", { status: "succeeded", log: "Dumped 14 tables\n" });
}

/** Leaves yesterday's failure for the visitor. */
async function mendFailures({ services }: Signalbox): Promise<void> {
  const failed = await failedBefore(services.db, addDays(dateIn(systemClock.now(), "UTC"), -1));
  for (const { id } of failed) await rerun(services, OPERATOR, { runIds: [id], why: "The cause is mended" });
}
