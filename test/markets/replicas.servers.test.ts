import { spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { startSampleOperator } from "../../sandbox/mds/operator.ts";
import { operatorGate } from "../../src/markets/tables/pace.ts";
import { startTestSignalbox } from "../support/signalbox.ts";
import { settingsFile, startMarkets } from "./setup.ts";

async function twoReplicas(limits) {
  const markets = await startMarkets({ servers: true, files: settingsFile(limits) });
  const second = await startTestSignalbox({ share: markets.box });
  onTestFinished(async () => {
    await second.stop();
    await markets.stop();
  });
  return { ...markets, second };
}

test(
  "100 cities of 3 operators onboard in one batch on two replicas, within each operator's limit",
  { timeout: 240_000 },
  async () => {
    const { box, api, query } = await twoReplicas("concurrentRequests: 3, requestsPerSecond: 80");
    const slowly = () => sleep(5);
    const operators = await Promise.all(
      [1, 2, 3].map(() =>
        startSampleOperator({ now: () => box.clock.now(), tripsPerHour: 4, intercept: slowly }),
      ),
    );
    onTestFinished(() => Promise.all(operators.map((operator) => operator.close())));
    for (const [index, operator] of operators.entries())
      await api("PUT", `/v1/operators/op${index}/credentials`, {
        mdsUrl: operator.cityUrl("any"),
        mdsToken: operator.token,
      });
    const rows = Array.from({ length: 100 }, (_, city) => {
      const index = Math.floor(city / 34);
      return `City ${city},op${index},UTC,${operators[index].cityUrl(`City ${city}`)},1`;
    });
    const { batch } = await api(
      "POST",
      "/v1/market-batches",
      ["city,operator,timezone,url,days", ...rows].join("\n"),
    );
    await Promise.all([1, 2].map(() => api("POST", `/v1/market-batches/${batch.id}/start`)));

    const workers = new Set();
    let mostIngests = 0;
    while (
      (await query("select from runs where pipeline = 'onboard-city' and finished_at is null")).length > 0
    ) {
      const ingests =
        await query(`select count(*), array_agg(worker) as workers from tasks join runs on id = run_id
      where name = 'ingest-history' and worker is not null group by params->>'operator'`);
      mostIngests = Math.max(mostIngests, ...ingests.map(({ count }) => count));
      for (const worker of ingests.flatMap((ingest) => ingest.workers)) workers.add(worker);
      await sleep(100);
    }
    expect(
      await query("select state, count(*) from runs where pipeline = 'onboard-city' group by 1"),
    ).toEqual([{ state: "succeeded", count: 100 }]);
    expect(await query("select count(*) from market_hours where state = 'complete'")).toEqual([
      { count: 100 * 48 },
    ]);
    expect({ mostIngests, workers: workers.size }).toEqual({ mostIngests: 2, workers: 2 });
    for (const { peak } of operators) {
      expect(peak.concurrent).toBeLessThanOrEqual(3);
      expect(peak.perSecond).toBeLessThanOrEqual(80);
    }
  },
);

test("a 429 on one machine pauses the other and halves the limit, and a busy machine leaves the other its turn", async () => {
  const { box, second } = await twoReplicas();
  const [here, there] = [box, second].map(({ services }) =>
    operatorGate(services.db, "acme", { concurrentRequests: 2, requestsPerSecond: 1000 }),
  );
  const throttled = await here();
  const started = performance.now();
  await throttled({ strained: true, retryAfterSeconds: 0.5 });
  const release = await there();
  expect(performance.now() - started).toBeGreaterThanOrEqual(490);
  await expect(here(AbortSignal.timeout(200))).rejects.toThrow(/timeout/);
  await release({ strained: false });

  let busy = true;
  const hogs = [1, 2, 3, 4].map(async () => {
    while (busy) {
      const done = await here();
      await sleep(5);
      await done({ strained: false });
    }
  });
  await sleep(50);
  const mine = await there(AbortSignal.timeout(5_000));
  busy = false;
  await Promise.all([mine({ strained: false }), ...hogs]);
});

test(
  "after SIGKILL during ingest, a restart finishes the run with the same counts",
  { timeout: 180_000 },
  async () => {
    const { box, operator, api, params, market, query, stop } = await startMarkets({
      servers: true,
      env: { SIGNALBOX_LEASE: "5s" },
      now: "real",
      roles: ["scheduler"],
      operator: { now: () => new Date() },
    });
    onTestFinished(stop);
    const startWorker = () => {
      const child = spawn(process.execPath, ["--import", "tsx", "src/main.ts", "start", "--role", "worker"], {
        env: box.env,
        stdio: "ignore",
      });
      onTestFinished(() => void child.kill("SIGKILL"));
      return child;
    };
    const victim = startWorker();
    operator.configure({
      intercept: () => {
        if (operator.requests.length === 150) victim.kill("SIGKILL");
      },
    });
    const { id } = await api("POST", "/v1/pipelines/onboard-city/runs", {
      params: params("Louisville", { historyDays: 7 }),
    });
    await once(victim, "exit");
    const [{ count: storedAtKill }] = await query("select count(*) from market_hours");
    expect(storedAtKill).toBeGreaterThan(100);
    expect(storedAtKill).toBeLessThan(7 * 48);

    startWorker();
    await expect
      .poll(async () => (await box.run(Number(id))).state, { timeout: 120_000, interval: 250 })
      .toBe("succeeded");
    const asked = operator.requests.filter(({ hour }) => hour);
    expect(asked.length).toBeLessThan(7 * 48 + 25);

    const { historyFrom, trips, events } = await market("acme-louisville");
    const served = { trips: 0, status_changes: 0 };
    for (const { kind, hour } of await query(
      "select kind, hour from market_hours where state = 'complete'",
    )) {
      const [path, parameter] = kind === "trips" ? ["trips", "end_time"] : ["status_changes", "event_time"];
      const headers = {
        authorization: `Bearer ${operator.token}`,
        accept: "application/vnd.mds+json;version=1.2",
      };
      const reply = await fetch(
        `${operator.cityUrl("Louisville")}/${path}?${parameter}=${hour.toISOString().slice(0, 13)}`,
        { headers },
      );
      served[path] += (await reply.json()).data[path].length;
    }
    const inHistory =
      "select count(*) from market_hours where state = 'complete' and hour < $1::timestamptz + interval '168 hours'";
    expect(await query(inHistory, [historyFrom])).toEqual([{ count: 7 * 48 }]);
    const [{ count: running }] = await query(
      "select count(*) from market_events join market_hours using (hour) where market_hours.state = 'open'",
    );
    expect({ trips, status_changes: events - running }).toEqual(served);
  },
);
