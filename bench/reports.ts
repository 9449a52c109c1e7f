// Times the board, digest, reports and App Home on a large installation: npx tsx bench/reports.ts [data folder]
// Making the history takes minutes. A data folder keeps it for the next time.
import { randomBytes } from "node:crypto";
import { mkdir, mkdtemp, rm } from "node:fs/promises";
import { loadavg, tmpdir } from "node:os";
import { join } from "node:path";
import { pino } from "pino";
import { boardMessage } from "../blocks/reports/board.ts";
import { digestMessage } from "../blocks/reports/digest.ts";
import { homeView } from "../blocks/reports/home.ts";
import { reportMessage } from "../blocks/reports/report.ts";
import { startServers } from "../scripts/servers.ts";
import { startSignalbox } from "../src/app.ts";
import { zoneNames } from "../src/model/calendar/zones.ts";
import { table } from "../src/interfaces/cli/print.ts";
import { pipeline } from "../src/index.ts";
import { readGauges } from "../src/reports/metrics/gauges.ts";
import { SYSTEM } from "../src/model/permissions.ts";
import { DAY, later } from "../src/model/clock.ts";
import { readerFor } from "../src/operations/alerts/incidents.ts";
import { digest, home, today } from "../src/operations/reports/daily.ts";
import { report } from "../src/operations/reports/report.ts";
import { reportCsv } from "../src/reports/report-csv.ts";
import { tallyFinishedRuns } from "../src/reports/tallies.ts";
import type { Services } from "../src/services.ts";
import { migrate } from "../src/platform/storage/migrate.ts";
import { connectPostgres } from "../src/platform/storage/postgres.ts";
import { usageIn } from "./harness/processes.ts";
import { describeSpread, figure, millisecondsOf, repeat } from "./harness/statistics.ts";
import { seedDay, seedMarkets, seedTrouble } from "./reports-history.ts";

const SIZE = { pipelines: 5000, teams: 50, markets: 1000, zones: 40, days: 62, daysOfSyncs: 17 };
// Late on the last day of a month, when today and the month are at their largest.
const NOW = new Date("2027-03-31T22:02:00Z");
const FIRST_DAY = later(new Date("2027-03-31"), -(SIZE.days - 1) * DAY);
const SAMPLES = 7;
const log = pino({ level: "error" });

const pipelines = Array.from({ length: SIZE.pipelines }, (_, index) => {
  const minute = (index % 288) * 5;
  const schedule = `${minute % 60} ${Math.floor(minute / 60)} * * *`;
  return pipeline({ name: `pipeline-${index}`, team: `team-${index % SIZE.teams}`, schedule }, ({ task }) => {
    task("work", async () => null);
  });
});

async function addMarketsOnce(databaseUrl: string): Promise<boolean> {
  const db = connectPostgres(databaseUrl, log);
  await migrate(db);
  const isNew = (await db.query("select from markets limit 1")).length === 0;
  const zones = zoneNames().filter((_, index) => index % 10 === 0);
  if (isNew) await seedMarkets(db, SIZE.markets, zones.slice(0, SIZE.zones), FIRST_DAY);
  await db.close();
  return isNew;
}

async function makeHistory({ db }: Services): Promise<void> {
  await db.search("delete from runs where slot < $1", [NOW]);
  await db.search("update timetables set start = $1", [FIRST_DAY]);
  await db.query("update catalog set current_revision = current_revision + 1");
  for (let day = 0; day < SIZE.days; day++) {
    await seedDay(db, later(FIRST_DAY, day * DAY), NOW, SIZE.days - day <= SIZE.daysOfSyncs);
  }
  await seedTrouble(db, NOW);
  await db.query("analyze");
  const tallying = await millisecondsOf(async () => {
    while (await tallyFinishedRuns(db));
  });
  console.log(`Tallying the whole history took ${figure(tallying / 1000)} s.`);
  await db.query("vacuum analyze");
}

/** Both processes' time on a processor: unlike the time on the clock, other work on the machine hardly changes it. */
function cpuMilliseconds(dataDir: string): [app: number, postgres: number] {
  const { user, system } = process.cpuUsage();
  return [(user + system) / 1000, usageIn(dataDir).cpuSeconds * 1000];
}

async function measure(services: Services, dataDir: string): Promise<void> {
  const [team, market] = [{ team: "team-7" }, { market: "acme-city-7" }];
  const reader = await readerFor(services, SYSTEM);
  const cases: Record<string, () => Promise<unknown>> = {
    today: () => today(services, SYSTEM).then((all) => boardMessage(all, reader)),
    "today by market": () =>
      today(services, SYSTEM, { by: "market" }).then((all) => boardMessage(all, reader)),
    "today, one team": () => today(services, SYSTEM, team).then((all) => boardMessage(all, reader)),
    "today, one market": () => today(services, SYSTEM, market).then((all) => boardMessage(all, reader)),
    digest: () => digest(services, SYSTEM).then((all) => digestMessage(all, reader)),
    "digest, one team": () => digest(services, SYSTEM, team).then((all) => digestMessage(all, reader)),
    "last week": () => report(services, SYSTEM, { period: "last week" }).then(reportMessage),
    "month with CSV": () =>
      report(services, SYSTEM, { period: "month" }).then((all) => [reportMessage(all), reportCsv(all)]),
    "month, one market": () => report(services, SYSTEM, { ...market, period: "month" }).then(reportMessage),
    "App Home": () => home(services, SYSTEM, { zone: "UTC" }).then((all) => homeView(all, "")),
    "Datadog gauges": () => readGauges(services, NOW),
    "tally pass with nothing new": () => tallyFinishedRuns(services.db),
  };
  const [{ runs } = { runs: 0 }] = await services.db.query<{ runs: number }>(
    "select count(*) as runs from runs",
  );
  console.log(`${runs.toLocaleString("en")} runs; load ${figure(loadavg()[0]!)}. Times in milliseconds.`);
  await services.engine.catalog();
  const rows = [["", "first", "then", "CPU: app", "CPU: Postgres"]];
  for (const [name, work] of Object.entries(cases)) {
    const first = await millisecondsOf(work);
    const before = cpuMilliseconds(dataDir);
    const then = await repeat(SAMPLES, () => millisecondsOf(work));
    const cpu = cpuMilliseconds(dataDir).map((total, index) => figure((total - before[index]!) / SAMPLES));
    rows.push([name, figure(first), describeSpread(then), ...cpu]);
  }
  console.log(table(rows));
}

const dir = await mkdtemp(join(tmpdir(), "signalbox-bench-"));
const dataDir = process.argv[2] ?? (await mkdtemp(join(tmpdir(), "signalbox-postgres-")));
const servers = await startServers({ dataDir });
try {
  await mkdir(join(dir, "pipelines"));
  const isNew = await addMarketsOnce(servers.databaseUrl);
  const env = {
    DATABASE_URL: servers.databaseUrl,
    REDIS_URL: servers.redisUrl,
    SIGNALBOX_DIR: dir,
    SIGNALBOX_SECRET_KEY: randomBytes(32).toString("base64"),
    PORT: "0",
  };
  const app = await startSignalbox({ env, log, pipelines, roles: [], clock: { now: () => NOW } });
  try {
    if (isNew) await makeHistory(app.services);
    await measure(app.services, dataDir);
  } finally {
    await app.stop();
  }
} finally {
  await servers.stop();
  await rm(dir, { recursive: true });
  if (!process.argv[2]) await rm(dataDir, { recursive: true });
}
