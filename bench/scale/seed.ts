import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { type Arena, inArena, type OwnServers } from "../harness/arena.ts";
import { withClient } from "../harness/postgres.ts";
import { until } from "../harness/until.ts";
import { BUILD, runsEnded } from "../systems/signalbox.ts";
import { insertHistory, pastRunCount } from "./history.ts";
import { withInstallation } from "./installation.ts";
import { type Size, writeProject, writeSettings } from "./project.ts";

const MARKETS_PER_OPERATOR = 50;

// Each operator's first city is onboarded for real, and copied for the rest.
const COPY_MARKETS = `
  with copies as (
    select first.key as first, first.operator_key || '-city-' || number as key, 'City ' || number as name, number
    from generate_series(0, $1 - 1) number
    join markets first on first.operator = 'Operator ' || number / ${MARKETS_PER_OPERATOR}
    where number % ${MARKETS_PER_OPERATOR} > 0
  ),
  keys as (
    insert into partitions (set, key, timezone, "values", created_at)
    select set, copies.key, timezone, "values" || jsonb_build_object('name', name), created_at
    from copies join partitions on partitions.key = copies.first
  )
  insert into markets (key, name, operator, operator_key, timezone, mds_url, dialects, warehouses, deployment_spots,
    shifts, extras, history_from, read_until, created_at)
  select copies.key, copies.name, operator, operator_key, timezone, regexp_replace(mds_url, 'city-\\d+', 'city-' || number),
    dialects, warehouses, deployment_spots, shifts, extras, read_until, read_until, created_at
  from copies join markets on markets.key = copies.first`;

async function onboardMarkets(arena: Arena, size: Size): Promise<void> {
  await writeSettings(arena.folder);
  await withInstallation(arena, ["worker"], async ({ api, operator, number }) => {
    await number("select setval('run_ids', $1)", [pastRunCount(size)]);
    for (let first = 0; first < size.markets; first += MARKETS_PER_OPERATOR) {
      const city = `City ${first}`;
      const feed = { mdsUrl: operator.cityUrl(city), mdsToken: operator.token, historyDays: 1 };
      const params = { city, operator: `Operator ${first / MARKETS_PER_OPERATOR}`, timezone: "UTC", ...feed };
      await api("POST", "/v1/pipelines/onboard-city/runs", { params });
    }
    await runsEnded(arena.databaseUrl, ["onboard-city"]);
    await number(COPY_MARKETS, [size.markets]);
    const markets = await number("select count(*) from partitions");
    if (markets !== size.markets) throw new Error(`Onboarding made ${markets} markets of ${size.markets}.`);
  });
}

async function build(arena: Arena, size: Size): Promise<void> {
  await onboardMarkets(arena, size);
  await writeProject(arena, size);
  await withInstallation(arena, ["worker"], async () => {});
  await withClient(arena.databaseUrl, (client) => insertHistory(client, size));
  // The application does its own counting and pruning of the history, so that none is left for the measured run.
  await withInstallation(arena, ["scheduler"], async ({ number }) => {
    for (let reached = 0; reached < pastRunCount(size); reached += 100_000) {
      const goal = Math.min(reached + 100_000, pastRunCount(size));
      await until(
        "the history to be tallied",
        async () => (await number("select through_id from tally_mark")) >= goal,
        200,
      );
    }
  });
  await withClient(arena.databaseUrl, (client) => client.query("vacuum (freeze, analyze)"));
}

function fingerprint(): string {
  const migrations = join(BUILD, "migrations");
  const schema = readdirSync(migrations)
    .filter((name) => name.endsWith(".js"))
    .map((name) => join(migrations, name));
  const seeding = ["seed.ts", "history.ts", "project.ts"].map((name) => new URL(name, import.meta.url));
  const contents = [...schema, ...seeding].map((path) => readFileSync(path, "utf8"));
  return createHash("sha256").update(contents.join()).digest("hex").slice(0, 12);
}

/** The name of a database that holds an installation of this size. It is built once for each version of the schema. */
export async function seededDatabase(servers: OwnServers, size: Size): Promise<string> {
  const prefix = `seed_${size.pipelines}_${size.markets}_${size.pastRuns}_`;
  const name = prefix + fingerprint();
  const run = (query: string): Promise<{ rows: { name: string }[] }> =>
    withClient(servers.databaseUrl, (client) => client.query(query));
  const { rows: seeds } = await run(
    `select datname as name from pg_database where starts_with(datname, '${prefix}')`,
  );
  if (seeds.some((seed) => seed.name === name)) return name;

  for (const outdated of seeds) await run(`drop database ${outdated.name}`);
  console.log(`Seeding ${JSON.stringify(size)}, once`);
  await inArena(servers, (arena) => build(arena, size));
  await run(`alter database arena rename to ${name}`);
  return name;
}
