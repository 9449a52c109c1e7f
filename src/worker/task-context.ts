import { scopeOf } from "../engine/rules/scope.ts";
import type { TaskContext } from "../jobs/context.ts";
import type { Json, JsonObject } from "../model/json.ts";
import { markWindowStale } from "../planner/late-data.ts";
import { savePartition } from "../planner/partitions.ts";
import { readSecret, writeSecret } from "../secrets/store.ts";
import type { Services } from "../services.ts";
import type { Sql } from "../storage/database.ts";
import type { Turn } from "./turn.ts";

export type Outputs = Record<string, { output: Json }>;

/** What a turn reads before its work begins. A first attempt with no inputs reads nothing. */
export interface Given {
  tasks: Outputs;
  checkpoint: Json | undefined;
  parent: TaskContext["parent"];
}

async function loadOutputs(sql: Sql, runId: number, names: string[] | null): Promise<Outputs> {
  const rows = await sql.query<{ name: string; output: Json }>(
    "select name, output from tasks where run_id = $1 and ($2::text[] is null or name = any($2))",
    [runId, names],
  );
  return Object.fromEntries(rows.map(({ name, output }) => [name, { output }]));
}

async function loadParent(sql: Sql, runId: number): Promise<TaskContext["parent"]> {
  const [parent] = await sql.query<{ id: number; pipeline: string; params: JsonObject }>(
    "select id, pipeline, params from edges join runs on runs.id = edges.parent_id where child_id = $1",
    [runId],
  );
  return parent
    ? { pipeline: parent.pipeline, params: parent.params, tasks: await loadOutputs(sql, parent.id, null) }
    : null;
}

export async function loadGiven(sql: Sql, { claim }: Turn): Promise<Given> {
  const { run, task, pipeline, definition, resumed } = claim;
  const templates = JSON.stringify([definition.job.settings, definition.env]);
  const mentioned = templates.includes("tasks")
    ? pipeline.tasks.filter(({ name }) => templates.includes(name))
    : [];
  const names = [...Object.values(definition.inputs), ...mentioned.map(({ name }) => name)];
  const hasPast = resumed || task.attempts > 1 || run.generation > 1;
  const text = "select checkpoint from tasks where run_id = $1 and name = $2";
  const [saved] = hasPast ? await sql.query<{ checkpoint: Json }>(text, [run.id, task.name]) : [];
  return {
    tasks: names.length > 0 ? await loadOutputs(sql, run.id, names) : {},
    checkpoint: saved?.checkpoint ?? undefined,
    parent: !run.slot && pipeline.after.length > 0 ? await loadParent(sql, run.id) : null,
  };
}

export function taskContextOf(services: Services, turn: Turn, given: Given): TaskContext {
  const { db, engine, secretBox } = services;
  const { run, task, pipeline, definition, catalog } = turn.claim;
  const hide = (value: string): void => turn.redactor.hide(value);
  const secretParams: Record<string, string> = run.sealedParams
    ? JSON.parse(secretBox.open(run.sealedParams))
    : {};
  Object.values(secretParams).forEach(hide);
  const checkpoint: TaskContext["checkpoint"] = {
    value: given.checkpoint,
    async save(value) {
      await turn.saveCheckpoint(value);
      checkpoint.value = value;
    },
  };
  const { date, slot, period, previous, partition } = scopeOf(catalog, pipeline, run);
  return {
    date,
    slot,
    period,
    previous,
    partition,
    run: { id: run.id, pipeline: run.pipeline, generation: run.generation, startedBy: run.startedBy },
    task: task.name,
    attempt: task.attempts,
    zone: run.zone,
    params: { ...run.params, ...secretParams },
    inputs: Object.fromEntries(
      Object.entries(definition.inputs).map(([name, from]) => [name, given.tasks[from]?.output ?? null]),
    ),
    parent: given.parent,
    log: (line) => turn.commentary.write(`${line}\n`),
    progress: (progress) => turn.commentary.progress(progress),
    checkpoint,
    signal: turn.signal,
    secrets: {
      hide,
      async get(name) {
        const value = await turn.persist(() => readSecret(db, secretBox, name));
        if (value !== undefined) hide(value);
        return value;
      },
      set: (name, value) => (hide(value), turn.persist(() => writeSecret(db, secretBox, name, value))),
    },
    partitions: {
      get: async (set, key) => (await turn.persist(() => engine.catalog())).partition(set, key),
      put: (set, key, edit) =>
        turn.persist(() => engine.transact((batch) => savePartition(batch, set, key, edit))),
    },
    db: db.knex,
    sql: db,
    settings: services.project.settings,
    now: () => services.clock.now(),
    markStale: async (window, reason) => {
      await turn.persist(() => engine.transact((batch) => markWindowStale(batch, run, window)));
      turn.commentary.write(
        `What read ${window.from.toISOString()} to ${window.to.toISOString()} is now stale: ${reason}\n`,
      );
    },
  };
}
