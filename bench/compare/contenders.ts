import { installAirflow, PARALLELISM } from "../../scripts/platforms/airflow.ts";
import type { Store } from "../harness/stores.ts";
import { airflow } from "../systems/airflow.ts";
import { dbos, installDbos } from "../systems/dbos.ts";
import { floor } from "../systems/floor.ts";
import { installRestate, restate } from "../systems/restate.ts";
import { airflowsPython, signalbox } from "../systems/signalbox.ts";
import type { StartSystem } from "../systems/system.ts";
import { installTemporal, temporal } from "../systems/temporal.ts";
import type { Sizes } from "./workloads.ts";

export interface Contender {
  label: string;
  /** Whether a peer dispatches each task to a worker, or calls it as a step inside the run's own process. */
  peer?: "dispatches" | "steps";
  /** Fetches all that `start` needs, while there is still a network. */
  install?: () => Promise<unknown>;
  start: StartSystem;
  /** The servers that it keeps its state in. Any other store is inside its own processes. */
  stores: Store[];
  sizes: Sizes;
  /** Unmeasured samples of each workload, taken first so that code is compiled and connections are open. */
  warmUps: number;
  /** Whether its start time and idle cost say anything that another entry's do not. */
  idles?: boolean;
  /** It reaches for the internet whatever it is told, so the whole run must be cut off from it. */
  callsOut?: boolean;
}

const inWorker = { sizes: { chain: 100, fan: 200, burst: 100 }, warmUps: 3 };
// Smaller, since Airflow would need four minutes for the bursts alone.
const forking = { sizes: { chain: 10, fan: 40, burst: 20 }, warmUps: 1 };

const ours = { ...inWorker, stores: ["postgres", "redis"] } satisfies Partial<Contender>;
const onRestate = { ...inWorker, install: installRestate, stores: [], callsOut: true };
const onDbos = { ...inWorker, install: installDbos, stores: ["postgres"] } satisfies Partial<Contender>;

/** The closest rivals come first, so that the machine has the least time to change between them. */
export const CONTENDERS: Record<string, Contender> = {
  signalbox: { ...ours, label: "Signalbox", start: signalbox("function"), idles: true },
  restate: { ...onRestate, label: "Restate", peer: "dispatches", start: restate("calls"), idles: true },
  "restate-no-history": {
    ...onRestate,
    label: "Restate, no history",
    peer: "dispatches",
    start: restate("calls", "0s"),
  },
  "restate-steps": {
    ...onRestate,
    label: "Restate, in-process steps",
    peer: "steps",
    start: restate("steps"),
  },
  dbos: { ...onDbos, label: "DBOS, queued", peer: "dispatches", start: dbos("queue"), idles: true },
  "dbos-steps": { ...onDbos, label: "DBOS, in-process steps", peer: "steps", start: dbos("steps") },
  temporal: {
    ...inWorker,
    label: "Temporal",
    peer: "dispatches",
    install: installTemporal,
    start: temporal,
    stores: [],
    idles: true,
  },
  floor: { ...ours, label: "Floor of the design", start: floor, sizes: { ...inWorker.sizes, burst: 800 } },
  script: { ...ours, ...forking, label: "Signalbox, script tasks", start: signalbox("script") },
  python: {
    ...ours,
    ...forking,
    label: "Signalbox, python tasks",
    install: airflowsPython,
    start: signalbox("python"),
  },
  airflow: {
    ...forking,
    label: `Airflow, parallelism ${PARALLELISM}`,
    peer: "dispatches",
    install: installAirflow,
    start: airflow,
    stores: ["postgres"],
    idles: true,
  },
};
