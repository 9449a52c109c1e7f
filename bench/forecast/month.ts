import { DAY, HOUR, MINUTE } from "../../src/model/clock.ts";

// A month of daily pipelines with noisy durations and occasional trouble. Nothing here knows how the forecast works.

const PIPELINES = 60;
const LAYERS = 4;
export const WARM_UP_DAYS = 20;
const MEASURED_DAYS = 30;
/** The chance of each kind of trouble, for one task on one day. */
const TROUBLE = { slow: 0.015, queue: 0.005, hang: 0.003, failure: 0.004 };

export interface World {
  /** The sigma of each task's log-normal length. */
  noise: number;
  /** Multiplies the chance of each kind of trouble. */
  trouble?: number;
  /** The median time until someone reruns a failure. */
  repair?: number;
  /** Every third pipeline has Mondays that are this much longer, and weekends this much shorter. */
  weekly?: number;
  /** All work grows by this share a day, and meets its usual length in the middle of the month. */
  growth?: number;
}

/** The forecast's constants were chosen on the first three, and never on the rest. */
export const WORLDS = {
  steady: { noise: 0.1 },
  noisy: { noise: 0.2 },
  "very-noisy": { noise: 0.35 },
  troubled: { noise: 0.2, trouble: 3 },
  "slow-repairs": { noise: 0.2, repair: 3 * HOUR },
  "quick-repairs": { noise: 0.2, repair: 15 * MINUTE },
  weekly: { noise: 0.2, weekly: 1.6 },
  growing: { noise: 0.2, growth: 0.01 },
} satisfies Record<string, World>;

export interface SimulatedTask {
  name: string;
  needs: string[];
  readyAt: number;
  startedAt: number;
  /** It failed here, and was rerun at `restartedAt`. */
  failedAt?: number;
  restartedAt?: number;
  finishedAt: number;
}

export interface SimulatedRun {
  pipeline: string;
  slot: number;
  parents: SimulatedRun[];
  tasks: SimulatedTask[];
  startedAt: number;
  finishedAt: number;
  deadline: number;
  /** When the largest delay on its critical path began: the moment that work passed its usual length, or failed. */
  delay: { began: number; size: number };
}

function generator(seed: number): () => number {
  let state = Math.imul(seed, 0x9e3779b1) | 1;
  return () => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return (state >>> 0) / 2 ** 32;
  };
}

/** One list of runs a day, parents first. */
export function simulateMonth(seed: number, world: World): SimulatedRun[][] {
  const { noise, trouble = 1, repair = 45 * MINUTE, weekly = 1, growth = 0 } = world;
  const random = generator(seed);
  const between = (low: number, high: number): number => low + random() * (high - low);
  const pick = (count: number): number => Math.floor(random() * count);
  const strikes = (kind: keyof typeof TROUBLE): boolean => random() < TROUBLE[kind] * trouble;
  const logNormal = (sigma: number): number =>
    Math.exp(sigma * Math.sqrt(-2 * Math.log(random())) * Math.cos(2 * Math.PI * random()));

  const width = PIPELINES / LAYERS;
  const usualFinishes: number[] = [];
  const pipelines = Array.from({ length: PIPELINES }, (_, index) => {
    const above = Math.floor(index / width) * width;
    const parents = above === 0 ? [] : [...new Set(Array.from({ length: 1 + pick(3) }, () => pick(above)))];
    const lengths = Array.from({ length: 1 + pick(4) }, () => 3 * MINUTE * 15 ** random());
    const slot = pick(5) * 30 * MINUTE;
    const start = Math.max(slot, ...parents.map((parent) => usualFinishes[parent]!));
    const finish = start + lengths.reduce((sum, length) => sum + length);
    usualFinishes.push(finish);
    const deadline =
      Math.ceil((finish + between(20, 90) * MINUTE + 0.1 * (finish - slot)) / (15 * MINUTE)) * 15 * MINUTE;
    return { name: `pipeline-${index}`, parents, lengths, slot, deadline };
  });

  return Array.from({ length: WARM_UP_DAYS + MEASURED_DAYS }, (_, day) => {
    const load = logNormal(noise / 3);
    const runs: SimulatedRun[] = [];
    const grown = (1 + growth) ** (day - WARM_UP_DAYS - MEASURED_DAYS / 2);
    const weekday = [weekly, 1, 1, 1, 1, 1 / weekly, 1 / weekly][day % 7]!;
    for (const [place, pipeline] of pipelines.entries()) {
      const volume = grown * (place % 3 === 0 ? weekday : 1);
      const slot = day * DAY + pipeline.slot;
      const parents = pipeline.parents.map((parent) => runs[parent]!);
      const last = parents.toSorted((a, b) => b.finishedAt - a.finishedAt)[0];
      const startedAt = Math.max(slot, last?.finishedAt ?? 0);
      let delay = last && last.finishedAt > slot ? last.delay : { began: Infinity, size: 0 };
      let time = startedAt;
      const tasks = pipeline.lengths.map((length, index): SimulatedTask => {
        const readyAt = time;
        const wait = strikes("queue") ? between(20, 120) * MINUTE : between(0, 10_000);
        let work = length * volume * load * logNormal(noise);
        if (strikes("slow")) work *= between(2, 5);
        if (strikes("hang")) work += between(1, 4) * HOUR;
        const start = readyAt + wait;
        const failedAt = strikes("failure") ? start + work * random() : undefined;
        const restartedAt = failedAt && failedAt + repair * logNormal(0.8);
        time = (restartedAt ?? start) + work;
        const size = time - readyAt - length;
        const began = wait > MINUTE ? readyAt : (failedAt ?? start + length);
        if (size > delay.size) delay = { began, size };
        const needs = index === 0 ? [] : [`task-${index - 1}`];
        return {
          name: `task-${index}`,
          needs,
          readyAt,
          startedAt: start,
          failedAt,
          restartedAt,
          finishedAt: time,
        };
      });
      const deadline = day * DAY + pipeline.deadline;
      runs.push({
        pipeline: pipeline.name,
        slot,
        parents,
        tasks,
        startedAt,
        finishedAt: time,
        deadline,
        delay,
      });
    }
    return runs;
  });
}
