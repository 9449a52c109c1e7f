import { zoneAt } from "../../src/markets/atlas.ts";
import { slug } from "../../src/markets/key.ts";
import { districtsOf } from "../../sandbox/mds/activity.ts";
import { startSampleOperator } from "../../sandbox/mds/operator.ts";
import { apiOf } from "../support/api.ts";
import { startTestSignalbox } from "../support/signalbox.ts";
import { startSlack } from "../support/slack.ts";

export const NOW = "2027-03-05T12:30:00Z";

export const settingsFile = (limits = "concurrentRequests: 4, requestsPerSecond: 5000") => ({
  "signalbox.yml": `
admins: [U0ADMIN]
operators: [S0OPS]
channels: { alerts: C0ALERTS }
mds: { allowHosts: [127.0.0.1], ${limits} }`,
});

/** The zone in which the sample operator has this city's trips. */
export function zoneOf(city) {
  const zone = zoneAt(districtsOf(slug(city))[0].centre);
  return zone.startsWith("America/Kentucky") ? "America/New_York" : zone;
}

/** Signalbox with a sample operator on the same clock, and the calls that market tests share. */
export async function startMarkets({ files = {}, operator: operatorOptions = {}, ...options } = {}) {
  const box = await startTestSignalbox({ now: NOW, ...options, files: { ...settingsFile(), ...files } });
  const operator = await startSampleOperator({
    now: () => box.clock.now(),
    tripsPerHour: 10,
    ...operatorOptions,
  });

  const api = async (method, path, body?) => (await apiOf(box)(method, path, body)).body;

  async function finished({ id, error }) {
    if (error) throw new Error(error.message);
    await box.finished(Number(id));
    return api("GET", `/v1/runs/${id}`);
  }

  const params = (city, more = {}) => ({
    city,
    operator: "Acme",
    timezone: zoneOf(city),
    mdsUrl: operator.cityUrl(city),
    mdsToken: operator.token,
    historyDays: 1,
    ...more,
  });

  return {
    box,
    operator,
    api,
    params,
    finished,
    onboard: async (city, more = {}) =>
      finished(await api("POST", "/v1/pipelines/onboard-city/runs", { params: params(city, more) })),
    market: (key) => api("GET", `/v1/markets/${key}`),
    query: (text, values?) => box.services.db.query(text, values),
    stop: async () => {
      await box.stop();
      await operator.close();
    },
  };
}

export const errorOf = (run) => run.tasks.find(({ error }) => error)?.error;

/** The names of the tables in which the text appears anywhere. */
export async function tablesHolding(db, text) {
  const tables = await db.query(
    "select format('%I.%I', schemaname, tablename) as name from pg_tables where schemaname not in ('pg_catalog', 'information_schema')",
  );
  const holding = [];
  for (const { name } of tables)
    if (
      (await db.search(`select from ${name} as stored where strpos(stored::text, $1) > 0 limit 1`, [text]))
        .length > 0
    )
      holding.push(name);
  return holding;
}

/** The same, with the Slack sandbox connected. */
export async function startMarketsInSlack(options = {}) {
  let clock = { now: () => new Date(NOW) };
  const slack = await startSlack({ clock: { now: () => clock.now() } });
  const markets = await startMarkets({ ...options, env: slack.env });
  clock = markets.box.services.clock;
  await slack.connected();
  return {
    ...markets,
    slack,
    stop: async () => {
      await markets.stop();
      await slack.close();
    },
  };
}
