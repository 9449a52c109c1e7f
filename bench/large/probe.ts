import { readFileSync, writeFileSync } from "node:fs";
import type { Api } from "../harness/http.ts";
import { wallClock } from "../harness/marks.ts";
import { spreadOf } from "../harness/statistics.ts";
import { until } from "../harness/until.ts";

const TASKS = 3;

/** A chain whose tasks each write when their run was asked for, and the time. */
export const PROBE_PIPELINE = `import { openSync, writeSync } from "node:fs";
import { pipeline } from "signalbox";

const marks = openSync("marks", "a");
const mark = ({ params }) => void writeSync(marks, params.sent + " " + (performance.timeOrigin + performance.now()) + "\\n");

export default pipeline({ name: "probe", maxActiveRuns: 100000, params: { sent: { type: "number" } } }, ({ task }) => {
  for (let index = 0, needs = []; index < ${TASKS}; index++) needs = [task("t" + index, { needs }, mark)];
});`;

function summary(samples: number[]): object {
  const { median, p99, max } = spreadOf(samples);
  return { median: Math.round(median), p99: Math.round(p99), max: Math.round(max), count: samples.length };
}

/**
 * Triggers the chain at a steady rate, whether or not earlier runs have ended. A long stall catches few hand-offs, since
 * no run starts during it, so the time from each trigger to its first task is given too.
 */
export async function probeDuring(
  api: Api,
  marksPath: string,
  rate: number,
  work: () => Promise<unknown>,
): Promise<object> {
  writeFileSync(marksPath, "");
  const calls: Promise<boolean>[] = [];
  const trigger = (): Promise<boolean> =>
    api("POST", "/v1/pipelines/probe/runs", { params: { sent: wallClock() } }).then(Boolean, () => false);
  const timer = setInterval(() => calls.push(trigger()), 1000 / rate);
  await work().finally(() => clearInterval(timer));
  const accepted = (await Promise.all(calls)).filter(Boolean).length;
  const lines = (): string[] => readFileSync(marksPath, "latin1").split("\n").slice(0, -1);
  await until("the other pipeline's runs to end", () => lines().length >= accepted * TASKS, 50);

  const [starts, handOffs]: [number[], number[]] = [[], []];
  const last = new Map<number, number>();
  for (const line of lines()) {
    const [sent, at] = line.split(" ").map(Number) as [number, number];
    (last.has(sent) ? handOffs : starts).push(at - (last.get(sent) ?? sent));
    last.set(sent, at);
  }
  return { handOffMs: summary(handOffs), startMs: summary(starts), refused: calls.length - accepted };
}
