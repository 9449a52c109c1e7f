import { setTimeout as sleep } from "node:timers/promises";
import { type Workload, WORKLOADS } from "../compare/workloads.ts";
import { wallClock } from "../harness/marks.ts";
import { millisecondsOf, repeat, type Spread } from "../harness/statistics.ts";
import { until } from "../harness/until.ts";
import { runsEnded } from "../systems/signalbox.ts";
import { atOnce } from "../systems/system.ts";
import { MIDNIGHT, TODAY } from "./clock.ts";
import type { Installation } from "./installation.ts";
import { FAILING, type Size, treeSize, WORKLOAD_SIZES } from "./project.ts";

export interface Midnight {
  /** Until no daily run is still only scheduled: each is queued, further on, or waiting for its parent. */
  queuedSeconds: number;
  dailyFinishedSeconds: number;
  syncsFinishedSeconds: number;
}

/** Every pipeline and every market's sync falls due in the same instant. */
export async function liveThroughMidnight({ clock, number }: Installation, size: Size): Promise<Midnight> {
  const slot = new Date(MIDNIGHT);
  const secondsUntilNone = async (condition: string): Promise<number> => {
    const query = `select count(*) from (select from runs where finished_at is null and slot = $1 and ${condition} limit 1) one`;
    await until(`no run with ${condition}`, async () => (await number(query, [slot])) === 0, 50);
    return (clock.now().getTime() - MIDNIGHT) / 1000;
  };
  clock.runFrom(MIDNIGHT - 3000);
  await sleep(3000);
  const [queuedSeconds, dailyFinishedSeconds, syncsFinishedSeconds] = await Promise.all([
    secondsUntilNone("cadence = 'day' and state = 'scheduled'"),
    secondsUntilNone("cadence = 'day'"),
    secondsUntilNone("cadence = 'intraday'"),
  ]);
  const succeeded = await number(
    "select count(*) from runs where date = $1 and slot = $2 and state = 'succeeded'",
    [TODAY, slot],
  );
  if (succeeded !== size.pipelines + size.markets)
    throw new Error(`${succeeded} of ${size.pipelines + size.markets} midnight runs succeeded.`);
  return { queuedSeconds, dailyFinishedSeconds, syncsFinishedSeconds };
}

export const todaysRun = ({ number }: Installation, pipeline: string): Promise<number> =>
  number("select id from runs where pipeline = $1 and slot = $2", [pipeline, new Date(MIDNIGHT)]);

export async function previewRerun(installation: Installation, size: Size, repeats: number): Promise<Spread> {
  const path = `/v1/runs/${await todaysRun(installation, "daily-0")}/rerun`;
  return repeat(repeats, () =>
    millisecondsOf(async () => {
      const { runs } = await installation.api<{ runs: unknown[] }>("POST", path, {
        downstream: true,
        dryRun: true,
      });
      if (runs.length !== treeSize(size))
        throw new Error(`The preview has ${runs.length} runs, not ${treeSize(size)}.`);
    }),
  );
}

/** From the instant before a task throws until Slack has the alert. */
export function failureToAlert({ api, slack, marks }: Installation): Promise<Spread> {
  return repeat(FAILING.length, async (index) => {
    const { name, channel } = FAILING[index]!;
    marks.clear();
    const [alerted] = await Promise.all([
      slack.message(channel, name).then(wallClock),
      api("POST", `/v1/pipelines/${name}/runs`, {}),
    ]);
    return alerted - marks.read()[0]!;
  });
}

/** The side-by-side benchmark's workloads, with all this history and all these pipelines beside them. */
export async function workloadsOn(
  { api, marks, databaseUrl }: Installation,
  repeats: number,
): Promise<Record<string, Spread>> {
  const system = {
    submit: (pipeline: string, runs: number) =>
      atOnce(runs, () => api("POST", `/v1/pipelines/${pipeline}/runs`, {})),
    settle: () => runsEnded(databaseUrl, ["chain", "fan", "burst", "upstream", "downstream"]),
  };
  const results: Record<string, Spread> = {};
  for (const name of Object.keys(WORKLOADS) as Workload[]) {
    const sample = (): Promise<number> => WORKLOADS[name]({ system, marks, sizes: WORKLOAD_SIZES });
    await repeat(2, sample);
    results[name] = await repeat(repeats, sample);
  }
  return results;
}

/** Keeps runs arriving at a steady rate, whether or not earlier ones have been answered. */
export async function underLoad<T>(
  { api }: Installation,
  runsPerSecond: number,
  work: () => Promise<T>,
): Promise<T> {
  const requests: Promise<unknown>[] = [];
  const failures: unknown[] = [];
  const submit = (): void =>
    void requests.push(api("POST", "/v1/pipelines/load/runs", {}).catch((error) => failures.push(error)));
  const timer = setInterval(submit, 1000 / runsPerSecond);
  const result = await work().finally(() => clearInterval(timer));
  await Promise.all(requests);
  if (failures.length > 0)
    throw new AggregateError(failures.slice(0, 3), `${failures.length} background runs were refused.`);
  return result;
}
