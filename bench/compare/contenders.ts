import { airflow } from "../systems/airflow.ts";
import { dbos } from "../systems/dbos.ts";
import { floor } from "../systems/floor.ts";
import { signalbox } from "../systems/signalbox.ts";
import type { StartSystem } from "../systems/system.ts";
import { temporal } from "../systems/temporal.ts";
import type { Sizes } from "./workloads.ts";

export interface Contender {
  label: string;
  start: StartSystem;
  sizes: Sizes;
  /** Unmeasured samples of each workload, taken first so that code is compiled and connections are open. */
  warmUps: number;
  /** Whether its start time and idle cost say anything that another entry's do not. */
  idles?: boolean;
  /** It keeps its state outside Postgres, where commits cannot be delayed. */
  ownStorage?: boolean;
}

const inWorker = { sizes: { chain: 100, fan: 200, burst: 100 }, warmUps: 3 };
// Smaller, since Airflow would need four minutes for the bursts alone.
const forking = { sizes: { chain: 10, fan: 40, burst: 20 }, warmUps: 1 };

export const CONTENDERS: Record<string, Contender> = {
  signalbox: { label: "Signalbox", start: signalbox("function"), ...inWorker, idles: true },
  floor: {
    label: "Floor of the design",
    start: floor,
    ...inWorker,
    sizes: { ...inWorker.sizes, burst: 800 },
  },
  dbos: { label: "DBOS, queued", start: dbos("queue"), ...inWorker, idles: true },
  "dbos-steps": { label: "DBOS, in-process steps", start: dbos("steps"), ...inWorker },
  temporal: { label: "Temporal", start: temporal, ...inWorker, idles: true, ownStorage: true },
  script: { label: "Signalbox, script tasks", start: signalbox("script"), ...forking },
  python: { label: "Signalbox, python tasks", start: signalbox("python"), ...forking },
  airflow: { label: "Airflow", start: airflow, ...forking, idles: true },
};
