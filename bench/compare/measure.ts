import { inArena, type OwnServers } from "../harness/arena.ts";
import { idleUsage, totalOf, type Usage, usageIn } from "../harness/processes.ts";
import { repeat, type Spread, spreadOf } from "../harness/statistics.ts";
import { metersOf } from "../harness/stores.ts";
import type { Contender } from "./contenders.ts";
import { sustain } from "./sustained.ts";
import { pipelinesOf, type Sizes, type Workload, WORKLOADS } from "./workloads.ts";

export const MEASURES = {
  chain: { title: "Chain", unit: "ms a task", better: "lower" },
  fan: { title: "Fan", unit: "tasks/s", better: "higher" },
  burst: { title: "Burst", unit: "tasks/s", better: "higher" },
  cross: { title: "Pipeline to pipeline", unit: "ms", better: "lower" },
  sustained: { title: "Sustained", unit: "tasks/s", better: "higher" },
  p99: { title: "Sustained, a run at p99", unit: "ms", better: "lower" },
  busyMemory: { title: "Memory after sustained", unit: "MiB PSS", better: "lower" },
  memory: { title: "Idle memory", unit: "MiB PSS", better: "lower" },
  cpu: { title: "Idle CPU", unit: "% of a core", better: "lower" },
  start: { title: "Start", unit: "s", better: "lower" },
} as const;

export type Measure = keyof typeof MEASURES;

export interface Outcome {
  label: string;
  sizes: Sizes;
  measures: Partial<Record<Measure, Spread>>;
}

export interface Plan {
  workloads: (Workload | "idle" | "sustained")[];
  repeats: number;
  /** Multiplies every size. */
  size: number;
  idleSeconds: number;
  sustainedSeconds?: number;
}

/** Starts one system, measures it with no other running, and stops it. Its memory and CPU include its stores'. */
export function measure(contender: Contender, plan: Plan, servers: OwnServers): Promise<Outcome> {
  const scaled = (name: keyof Sizes): number => Math.max(2, Math.round(contender.sizes[name] * plan.size));
  const sizes = { chain: scaled("chain"), fan: scaled("fan"), burst: scaled("burst") };
  return inArena(servers, async (arena) => {
    const stores = await metersOf(contender.stores, servers);
    const system = await contender.start({ ...arena, pipelines: pipelinesOf(sizes) });
    const usage = (): Usage => totalOf([usageIn(system.home), ...stores.map((read) => read())]);
    const sample = (name: Workload): Promise<number> =>
      WORKLOADS[name]({ system, marks: arena.marks, sizes });
    const measures: Outcome["measures"] = {};
    try {
      if (contender.idles && plan.workloads.includes("idle")) {
        measures.start = spreadOf([usageIn(system.home).ageSeconds]);
        const { pssMiB, cpuPercent } = await idleUsage(usage, plan.idleSeconds);
        Object.assign(measures, { memory: spreadOf([pssMiB]), cpu: spreadOf([cpuPercent]) });
      }
      for (const name of plan.workloads.filter((each) => each !== "idle" && each !== "sustained")) {
        await repeat(contender.warmUps, () => sample(name));
        // A cross is a single hop, so it needs more samples than the others.
        measures[name] = await repeat(name === "cross" ? plan.repeats * 3 : plan.repeats, () => sample(name));
      }
      if (plan.workloads.includes("sustained")) {
        if (!measures.burst) await repeat(contender.warmUps, () => sample("burst"));
        const { tasksPerSecond, p99Ms } = await sustain(
          system,
          arena.marks,
          sizes.burst,
          plan.sustainedSeconds ?? 60,
        );
        measures.sustained = spreadOf([tasksPerSecond]);
        measures.p99 = spreadOf([p99Ms]);
        measures.busyMemory = spreadOf([usage().pssMiB]);
        await system.settle();
        const late = arena.marks.added().length;
        if (late > 0) throw new Error(`${late} tasks ran again after their runs had ended.`);
      }
    } finally {
      await system.stop();
    }
    return { label: contender.label, sizes, measures };
  });
}

/** The samples of two rounds as one. */
export function pooled(earlier: Outcome | undefined, later: Outcome): Outcome {
  const measures = { ...earlier?.measures };
  for (const [name, { samples }] of Object.entries(later.measures) as [Measure, Spread][])
    measures[name] = spreadOf([...(measures[name]?.samples ?? []), ...samples]);
  return { ...later, measures };
}
