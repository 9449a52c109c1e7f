import { type Contender, CONTENDERS } from "../compare/contenders.ts";
import { measure, type Outcome } from "../compare/measure.ts";
import type { Workload } from "../compare/workloads.ts";
import type { OwnServers } from "../harness/arena.ts";
import { signalbox } from "../systems/signalbox.ts";

const ours = CONTENDERS.signalbox!;

function run(
  contender: Contender,
  workloads: Workload[],
  size: number,
  servers: OwnServers,
): Promise<Outcome> {
  return measure(contender, { workloads, size, repeats: 3, idleSeconds: 0 }, servers);
}

/** How many times as much a task costs in `larger`. The chain is measured as a time, the others as rates. */
export function costRatios(
  smaller: Outcome["measures"],
  larger: Outcome["measures"],
): Record<string, number> {
  const ratio = (name: Workload): number => larger[name]!.median / smaller[name]!.median;
  return { chain: ratio("chain"), fan: 1 / ratio("fan"), burst: 1 / ratio("burst") };
}

/** Ten times the run size (chain and fan) and ten times the backlog (burst), on an empty database. */
export async function growth(
  servers: OwnServers,
  size: number,
): Promise<{ usual: Outcome; tenfold: Outcome }> {
  const workloads: Workload[] = ["chain", "fan", "burst"];
  return {
    // As many tasks warm each of them up, or the larger would be flattered.
    usual: await run({ ...ours, warmUps: 10 }, workloads, size, servers),
    tenfold: await run({ ...ours, warmUps: 1 }, workloads, size * 10, servers),
  };
}

/** A burst's tasks a second by the number of processes: with tasks that do nothing, and with ones that wait 100 ms. */
export async function moreWorkers(servers: OwnServers, size: number): Promise<Record<string, number>[]> {
  const rows: Record<string, number>[] = [];
  for (const processes of [1, 2, 4]) {
    const burst = async (kind: "function" | "waiting"): Promise<number> => {
      const contender = { ...ours, warmUps: 1, start: signalbox(kind, processes - 1) };
      return Math.round((await run(contender, ["burst"], size * 3, servers)).measures.burst!.median);
    };
    rows.push({
      processes,
      emptyTasksPerSecond: await burst("function"),
      waitingTasksPerSecond: await burst("waiting"),
    });
  }
  return rows;
}
