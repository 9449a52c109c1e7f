import { createHash } from "node:crypto";
import { followersOf, type Catalog } from "../../model/catalog.ts";
import { Refusal } from "../../model/errors.ts";
import { LIMITS } from "../../model/limits.ts";
import { isUnstarted, type Run } from "../../model/run.ts";
import {
  type Cascade,
  type CascadeOptions,
  type CascadeEdge,
  planCascade,
} from "../../scheduler/planner/cascade.ts";
import { loadDownstream, tooManyRuns } from "../../scheduler/planner/downstream.ts";
import type { Sql } from "../../platform/storage/database.ts";
import { findPipeline } from "../../model/grammar/names.ts";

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

export class PreviewChanged extends Refusal {
  constructor() {
    super("conflict", "The runs have changed since that preview, so nothing was started. Preview it again.");
  }
}

/** An unstarted run may move between waiting and queued: either way it runs once. */
function fingerprintOf({
  runs,
  leftStale,
  held,
  carryOn,
  followers,
  newVersions,
}: Omit<Plan, "fingerprint">): string {
  const facts = [
    ...runs.map((run) => {
      const state = run.held ? "held" : isUnstarted(run.state) ? "open" : run.state;
      return ["run", run.pipeline, run.partition, run.slotKey ?? run.id, run.generation, state];
    }),
    ...leftStale.map(({ run, why }) => ["stale", run.id, why]),
    ...held.map(({ run, why }) => ["held", run.id, why]),
    ...carryOn.map((run) => ["on", run.id]),
    ...followers.map((name) => ["follower", name]),
    ...newVersions.map((name) => ["new", name]),
  ];
  const text = facts
    .map((fact) => JSON.stringify(fact))
    .sort()
    .join();
  return createHash("sha256").update(text).digest("hex").slice(0, 16);
}

/** What a rerun or backfill of the targets would do, as things stand. */
export async function loadPlan(
  sql: Sql,
  catalog: Catalog,
  options: CascadeOptions,
  { targets, below = [], links = [] }: { targets: Run[]; below?: Run[]; links?: CascadeEdge[] },
): Promise<Plan> {
  const stored = await loadDownstream(sql, [...targets, ...below]);
  const excluded = options.exclude?.map((name) => findPipeline(catalog, name).name) ?? [];
  const cascade = planCascade(
    targets,
    [...stored.below, ...below],
    [...stored.links, ...links],
    catalog.pipelines,
    {
      ...options,
      exclude: excluded,
    },
  );
  if (cascade.runs.length > LIMITS.runsInRerun) throw tooManyRuns();
  const namesOf = (test: (run: Run) => boolean): string[] => [
    ...new Set(cascade.runs.filter(test).map((run) => run.pipeline)),
  ];
  const newVersions = namesOf(
    (run) => (catalog.pipelines.get(run.pipeline)?.version ?? run.version) !== run.version,
  );
  const followers = namesOf((run) => !run.slot && !run.succeededAt).flatMap((name) =>
    followersOf(catalog, name),
  );
  const plan = {
    ...cascade,
    excluded,
    newVersions,
    followers: [...new Set(followers.map(({ name }) => name))],
  };
  return { ...plan, fingerprint: fingerprintOf(plan) };
}
