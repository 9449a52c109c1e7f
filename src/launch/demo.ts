import { join, resolve } from "node:path";
import { Command } from "commander";
import { addDays } from "../model/calendar/dates.ts";
import { dateIn } from "../model/calendar/zones.ts";
import { DAY, MINUTE, systemClock } from "../model/clock.ts";
import { catchUp, CatchingUpClock, makeHistory } from "../../sandbox/local/history.ts";
import { onboardingSuggestion, PACKAGE_DIR, startLocal } from "../../sandbox/local/local.ts";
import { forgetState, readState, saveState } from "../../sandbox/local/saved-state.ts";
import type { SampleOperator } from "../../sandbox/mds/operator.ts";
import type { Suggestion } from "../../sandbox/slack/page-routes.ts";
import { localBanner, refuseBadSettings, serveUntilSignal } from "./serve.ts";
import { announceLocal } from "../interfaces/cli/connect.ts";
import { monitorWarehouse } from "../../sandbox/local/outage.ts";

// A whole week and the day before it, so that the weekly pipeline has run whichever day it is.
const HISTORY_DAYS = 8;
// Made-up failures must never reach a real workspace, inbox or dashboard.
const REAL_SERVICES = /^(SLACK_|DD_|SMTP_|SIGNALBOX_PING_URL)/;

export function command(): Command {
  return new Command("demo")
    .description("Run the examples with a local Slack, a sample MDS operator and a week of history.")
    .option("--fresh", "forget the last demo and make the history again")
    .action((options: { fresh?: boolean }) => runDemo(options.fresh ?? false));
}

async function runDemo(fresh: boolean): Promise<void> {
  refuseBadSettings(process.env);
  const here = process.env.SIGNALBOX_DIR ?? ".";
  const stateDir = resolve(here, ".signalbox", "demo");
  const firstDay = new Date(addDays(dateIn(systemClock.now(), "UTC"), -HISTORY_DAYS));
  const { livedUntil = 0 } = await readState(stateDir);
  const resumes = !fresh && livedUntil > +firstDay;
  if (!resumes) await forgetState(stateDir);
  const state = await readState(stateDir);

  const clock = new CatchingUpClock(resumes ? new Date(Math.min(livedUntil, +systemClock.now())) : firstDay);
  const ownEnv = Object.entries(process.env).filter(([name]) => !REAL_SERVICES.test(name));
  const env = { ...Object.fromEntries(ownEnv), SIGNALBOX_DIR: join(PACKAGE_DIR, "examples") };
  if (!resumes)
    console.log(
      "Making a week of history, by running the examples on a fast clock. This happens once, and takes under half a minute.",
    );
  const local = await startLocal({ env, stateDir, state, clock, suggest });

  const stopping = new AbortController();
  const remember = async (): Promise<void> => {
    if (resumes || clock.live) await saveState(stateDir, { ...state, livedUntil: +clock.now() });
  };
  let shownDay = -1;
  const onStride = (): void => {
    const day = Math.floor((+clock.now() - +firstDay) / DAY);
    if (resumes || day === shownDay) return;
    shownDay = day;
    const bar = `${"▓".repeat(day).padEnd(HISTORY_DAYS, "░")} ${dateIn(clock.now(), "UTC")}`;
    process.stdout.write(process.stdout.isTTY ? `\r${bar}` : `${bar}\n`);
  };
  const replay = (resumes ? catchUp : makeHistory)({ local, clock, signal: stopping.signal, onStride }).then(
    remember,
    (error: unknown) => {
      if (!stopping.signal.aborted) throw error;
    },
  );
  const monitoring = replay.then(() => monitorWarehouse(local, stopping.signal)).catch(console.error);
  const reminder = setInterval(() => void remember().catch(console.error), MINUTE);
  const served = serveUntilSignal(async () => {
    stopping.abort();
    clearInterval(reminder);
    await Promise.all([replay, monitoring]);
    await local.stop();
    await remember();
  });

  if (!resumes) await replay;
  if (!stopping.signal.aborted) {
    await announceLocal(here, { url: local.app.url, token: local.token });
    console.log(localBanner(local));
    if (+systemClock.now() - +clock.now() > DAY / 4)
      console.log("The demo is catching up on the time it was off.");
  }
  await Promise.all([replay, served]);
  process.exit();
}

function suggest(operator: SampleOperator): Suggestion[] {
  const earlier = addDays(dateIn(systemClock.now(), "UTC"), -3);
  return [
    {
      command: "/pipelines why trips-daily",
      description: "Last night's ingest failed. See what it holds up, then rerun it from #alerts",
    },
    onboardingSuggestion(operator),
    {
      command: `/rerun ingest-hourly ${earlier} 03:00 downstream`,
      description: "Rerun one hour, and all that was built on it",
    },
    {
      command: "/trigger warehouse-outage",
      description: "Take the warehouse down for a while, and watch #alerts",
    },
    { command: "/subscribe team:analytics", description: "Hear of a team's failures and missed deadlines" },
    { command: "/pipelines digest", description: "Read the daily digest" },
    { command: "/pipelines today", description: "What should run today, against what did" },
    { command: "/pipelines lineage demand-model", description: "Draw what a pipeline reads and feeds" },
    { command: "/pipelines releases", description: "See what three projects deployed, and roll one back" },
    { command: "/trigger change-fare", description: "Fill in a form, then approve the change" },
  ];
}
