import { hash } from "node:crypto";
import type { Catalog } from "../../model/catalog.ts";
import { LIMITS } from "../../model/limits.ts";
import { isUnstarted, pipelinesOf, type Run } from "../../model/run.ts";
import { followersOf } from "../../model/schedules/schedule-of.ts";
import { eachInSlices, runInSlices } from "../../platform/slices.ts";
import type { Sql } from "../../platform/storage/database.ts";
import type { RerunOrigin } from "./apply-cascade.ts";
import { type Cascade, type CascadeEdge, type CascadeOptions, planningCascade } from "./cascade.ts";
import { loadDownstream, tooManyRuns, withKeptTasks } from "./load-cascade.ts";

export interface Targets {
  targets: Run[];
  /** The pipelines to leave out. */
  excluded: string[];
  /** Dependants that stored edges would not lead to, with their edges. */
  below?: Run[];
  links?: CascadeEdge[];
  fromTask?: RerunOrigin["fromTask"];
}

export interface Plan extends Cascade {
  /** The pipelines that were left out. */
  excluded: string[];
  /** Pipelines that get their run when an ad hoc run here first succeeds. Those left out are held. */
  followers: string[];
  /** Pipelines whose runs take a newer definition than they had. */
  newVersions: string[];
  /** The same for two plans that would do the same to the same runs. */
  fingerprint: string;
}

/** An unstarted run may move between waiting and queued: either way it runs once. */
async function fingerprintOf(plan: Omit<Plan, "fingerprint">): Promise<string> {
  const { runs, leftStale, held, carryOn, followers, newVersions } = plan;
  // A sum, which does not depend on the order, and can be worked out in slices where a sort cannot.
  let sum = 0n;
  const add = (...fact: unknown[]): void => {
    sum += BigInt(`0x${hash("sha256", JSON.stringify(fact)).slice(0, 16)}`);
  };
  await eachInSlices(runs, (run) => {
    const state = run.held ? "held" : isUnstarted(run.state) ? "open" : run.state;
    add("run", run.pipeline, run.partition, run.slotKey ?? run.id, run.generation, state);
  });
  await eachInSlices(leftStale, ({ run, why }) => add("stale", run.id, why));
  await eachInSlices(held, ({ run, why }) => add("held", run.id, why));
  await eachInSlices(carryOn, (run) => add("on", run.id));
  for (const name of followers) add("follower", name);
  for (const name of newVersions) add("new", name);
  return BigInt.asUintN(64, sum).toString(16).padStart(16, "0");
}

/** What a rerun or backfill of the targets would do, as things stand. */
export async function loadPlan(
  sql: Sql,
  catalog: Catalog,
  options: CascadeOptions,
  asked: Targets,
): Promise<Plan> {
  const { targets, excluded, below = [], links = [] } = asked;
  const stored = await loadDownstream(sql, [...targets, ...below]);
  const allBelow = [...stored.below, ...below];
  const choices = { ...options, exclude: excluded };
  const known = await withKeptTasks(sql, catalog, targets, stored.links, asked.fromTask);
  const cascade = await runInSlices(
    planningCascade(targets, allBelow, [...known, ...links], catalog.pipelines, choices),
  );
  if (cascade.runs.length > LIMITS.runsInRerun) throw tooManyRuns();
  const namesOf = (test: (run: Run) => boolean): string[] => pipelinesOf(cascade.runs.filter(test));
  const newVersions = namesOf(
    (run) => (catalog.pipelines.get(run.pipeline)?.version ?? run.version) !== run.version,
  );
  const followers = namesOf((run) => !run.slot && !run.succeededAt)
    .flatMap((name) => followersOf(catalog, name))
    // One that needs only some tasks may have had its run already.
    .filter(
      ({ name, after }) => !after.some(({ task }) => task) || !allBelow.some((run) => run.pipeline === name),
    )
    .map(({ name }) => name);
  const plan = { ...cascade, excluded, newVersions, followers: [...new Set(followers)] };
  return { ...plan, fingerprint: await fingerprintOf(plan) };
}
