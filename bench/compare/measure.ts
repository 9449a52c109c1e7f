import { inArena, type OwnServers } from "../harness/arena.ts";
import { idleUsage, usageIn } from "../harness/processes.ts";
import { repeat, type Spread, spreadOf } from "../harness/statistics.ts";
import type { Contender } from "./contenders.ts";
import { pipelinesOf, type Sizes, type Workload, WORKLOADS } from "./workloads.ts";

export const MEASURES = {
  chain: { title: "Chain", unit: "ms a task", better: "lower" },
  fan: { title: "Fan", unit: "tasks/s", better: "higher" },
  burst: { title: "Burst", unit: "tasks/s", better: "higher" },
  cross: { title: "Pipeline to pipeline", unit: "ms", better: "lower" },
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
  workloads: (Workload | "idle")[];
  repeats: number;
  /** Multiplies every size. */
  size: number;
  idleSeconds: number;
}

/** Starts one system, measures it with no other running, and stops it. */
export function measure(contender: Contender, plan: Plan, servers: OwnServers): Promise<Outcome> {
  const scaled = (name: keyof Sizes): number => Math.max(2, Math.round(contender.sizes[name] * plan.size));
  const sizes = { chain: scaled("chain"), fan: scaled("fan"), burst: scaled("burst") };
  return inArena(servers, async (arena) => {
    const system = await contender.start({ ...arena, pipelines: pipelinesOf(sizes) });
    const measures: Outcome["measures"] = {};
    try {
      if (contender.idles && plan.workloads.includes("idle")) {
        measures.start = spreadOf([usageIn(system.home).ageSeconds]);
        const { pssMiB, cpuPercent } = await idleUsage(system.home, plan.idleSeconds);
        Object.assign(measures, { memory: spreadOf([pssMiB]), cpu: spreadOf([cpuPercent]) });
      }
      for (const name of plan.workloads.filter((each) => each !== "idle")) {
        const sample = (): Promise<number> => WORKLOADS[name]({ system, marks: arena.marks, sizes });
        await repeat(contender.warmUps, sample);
        // A cross is a single hop, so it needs more samples than the others.
        measures[name] = await repeat(name === "cross" ? plan.repeats * 3 : plan.repeats, sample);
      }
    } finally {
      await system.stop();
    }
    return { label: contender.label, sizes, measures };
  });
}
