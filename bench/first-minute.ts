// Onboards cities of one sample operator at the default request limits, and times how soon each is usable: synced up
// to the running hour, with a provisional boundary and its next `mds-sync` planned. `--whole` waits for the history too.
//   npx tsx bench/first-minute.ts [--days 90] [--cities 1] [--latency 200] [--whole]
import { loadavg } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { SAMPLE_TOKEN, startSampleOperator } from "../sandbox/mds/operator.ts";
import { onboard } from "../src/markets/operations/onboard.ts";
import { SYSTEM } from "../src/model/permissions.ts";
import { withSignalbox } from "./market-rig.ts";

const REQUESTS_PER_SECOND = 10;
const TRIPS_PER_HOUR = 150;

const { values } = parseArgs({
  options: {
    days: { type: "string", default: "90" },
    cities: { type: "string", default: "1" },
    latency: { type: "string", default: "200" },
    whole: { type: "boolean", default: false },
  },
});
const cities = Number(values.cities);

const arrivals: number[] = [];
let [open, mostAtOnce] = [0, 0];
const operator = await startSampleOperator({
  tripsPerHour: TRIPS_PER_HOUR,
  async intercept() {
    arrivals.push(performance.now());
    mostAtOnce = Math.max(mostAtOnce, ++open);
    await sleep(Number(values.latency));
    open--;
    return undefined;
  },
});

function mostInOneSecond(): number {
  let first = 0;
  return arrivals.reduce((most, time, index) => {
    while (time - arrivals[first]! >= 1000) first++;
    return Math.max(most, index - first + 1);
  }, 0);
}

await withSignalbox(async (services) => {
  const start = performance.now();
  async function secondsUntil(markets: number, condition: string): Promise<number> {
    for (; ; await sleep(250)) {
      const [failed] = await services.db.query<{ reason: string }>(
        "select reason from runs where state = 'failed'",
      );
      if (failed) throw new Error(failed.reason);
      const found = await services.db.query(
        `select from markets m join boundaries b on b.market_id = m.id where ${condition}`,
      );
      if (found.length >= markets) return Math.round((performance.now() - start) / 100) / 10;
    }
  }
  const usable = `synced_at is not null
    and exists (select from runs where pipeline = 'mds-sync' and partition = m.key and state = 'scheduled')`;

  // As the form does it, so that its check of the feed is timed too.
  const starting = (async () => {
    for (let index = 1; index <= cities; index++) {
      const city = `Town ${index}`;
      const feed = {
        mdsUrl: operator.cityUrl(city),
        mdsToken: SAMPLE_TOKEN,
        historyDays: Number(values.days),
      };
      await onboard(services, SYSTEM, { params: { city, operator: "Sample", timezone: "UTC", ...feed } });
    }
  })();
  const [firstUsableSeconds] = await Promise.all([secondsUntil(1, `${usable} and provisional`), starting]);
  const allUsableSeconds = cities > 1 ? await secondsUntil(cities, usable) : firstUsableSeconds;
  const areas = (): Promise<unknown[]> =>
    services.db.query("select area_km2, coverage, provisional from boundaries limit 1");
  const [firstBoundary] = await areas();
  const whole = values.whole && {
    wholeSeconds: await secondsUntil(cities, "not provisional and not unfinished"),
    finalBoundary: (await areas())[0],
  };
  console.log({
    ...values,
    firstUsableSeconds,
    allUsableSeconds,
    firstBoundary,
    ...whole,
    requests: arrivals.length,
    mostInOneSecond: mostInOneSecond(),
    mostAtOnce,
    load: loadavg()[0],
  });
}, REQUESTS_PER_SECOND).finally(() => operator.close());
