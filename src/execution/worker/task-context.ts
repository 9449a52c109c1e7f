import { isLatestAt, scopeOf } from "../../model/runs/scope.ts";
import type { TaskContext } from "../../definitions/task-context.ts";
import type { Json } from "../../model/json.ts";
import type { Partition } from "../../model/partition.ts";
import { readSecret, writeSecret } from "../../platform/tables/secrets.ts";
import type { Services } from "../../services.ts";
import type { Sql } from "../../platform/storage/database.ts";
import type { Turn } from "./turn.ts";
import {
  parentOutputs,
  taskCheckpoint,
  type TaskOutput,
  taskOutputs,
} from "../../scheduler/tables/tasks/leased.ts";
import { mapValues } from "../../model/group-by.ts";
import { resolveVars } from "../../definitions/shared/vars.ts";
import { OWN_NOTE, type TaskOutcome } from "../../model/task.ts";
import { findTask } from "../../model/grammar/names.ts";
import { cursorOf } from "../../scheduler/tables/cursors.ts";
import { indexOf, isItem, itemName } from "../../model/runs/items.ts";
import { itemValue } from "../../scheduler/tables/tasks/items.ts";

export type Outputs = Record<string, TaskOutcome>;

/** What a turn reads before its work begins. A first attempt with no inputs reads nothing. */
export interface TurnInputs {
  tasks: Outputs;
  checkpoint: Json | undefined;
  parent: TaskContext["parent"];
  ofItem: Pick<TaskContext, "item" | "index" | "followed"> | undefined;
  cursor: Json;
}

function outputsOf(turn: Turn, rows: TaskOutput[]): Outputs {
  return Object.fromEntries(
    rows.map(({ name, state, error, output, sealed }) => [
      name,
      { output: turn.vault.load(output, sealed, turn.redactor), state, error },
    ]),
  );
}

/** Gives the checkpoint that earlier turns saved, and puts the secrets back into the handle. */
async function loadPast(sql: Sql, turn: Turn): Promise<Json | undefined> {
  const [saved] = await taskCheckpoint(sql, turn.delivery);
  if (saved?.sealedHandle) turn.unsealHandle(saved.sealedHandle);
  return saved && (turn.vault.load(saved.checkpoint, saved.sealed, turn.redactor) ?? undefined);
}

async function loadParent(sql: Sql, turn: Turn): Promise<TaskContext["parent"]> {
  const rows = await parentOutputs(sql, turn.delivery.runId);
  const [parent] = rows;
  if (!parent) return null;
  return {
    pipeline: parent.pipeline,
    params: turn.vault.loadOpenParams(parent, turn.redactor),
    tasks: mapValues(outputsOf(turn, parent.name === null ? [] : rows), ({ output }) => ({ output })),
  };
}

async function loadItem(sql: Sql, turn: Turn): Promise<TurnInputs["ofItem"]> {
  const [row] = await itemValue(sql, turn.delivery);
  const index = indexOf(turn.delivery.name)!;
  const own = row && { item: turn.vault.load(row.item, row.sealed, turn.redactor), index };
  const { follows } = turn.claim.definition;
  if (follows === undefined) return own;
  const name = itemName(follows, index);
  return { ...own, followed: outputsOf(turn, await taskOutputs(sql, turn.delivery.runId, [name]))[name] };
}

async function loadCursor(sql: Sql, turn: Turn): Promise<Json> {
  const [row] = await cursorOf(sql, turn.claim.run);
  return row ? turn.vault.load(row.value, row.sealed, turn.redactor) : null;
}

export async function loadInputs(sql: Sql, turn: Turn): Promise<TurnInputs> {
  const { run, task, pipeline, definition, resumed } = turn.claim;
  const templates = JSON.stringify([definition.job.settings, definition.env]);
  const mentioned = templates.includes("tasks")
    ? pipeline.tasks.filter(({ name }) => templates.includes(name))
    : [];
  const names = [...Object.values(definition.inputs), ...mentioned.map(({ name }) => name)];
  const hasPast = resumed || task.attempts > 1 || run.generation > 1;
  return {
    tasks: names.length > 0 ? outputsOf(turn, await taskOutputs(sql, run.id, names)) : {},
    ofItem: isItem(task.name) ? await loadItem(sql, turn) : undefined,
    cursor: pipeline.cursor === undefined ? null : await loadCursor(sql, turn),
    checkpoint: hasPast ? await loadPast(sql, turn) : undefined,
    parent: !run.slot && pipeline.after.length > 0 ? await loadParent(sql, turn) : null,
  };
}

type Power =
  | "log"
  | "progress"
  | "signal"
  | "secrets"
  | "partitions"
  | "db"
  | "sql"
  | "now"
  | "markStale"
  | "stateOf";

/** The plain values in a context. They are all that most tasks in a child process need of it. */
export type TaskFacts = Omit<TaskContext, Power | "checkpoint" | "settings"> & {
  checkpoint: Pick<TaskContext["checkpoint"], "value">;
};

export function taskFactsOf(services: Services, turn: Turn, given: TurnInputs): TaskFacts {
  const { run, task, pipeline, definition, catalog } = turn.claim;
  const { date, slot, period, previous, previousRun, partition } = scopeOf(catalog, pipeline, run);
  return {
    date,
    slot,
    period,
    previous,
    previousRun,
    isLatest: isLatestAt(services.clock.now(), catalog.timetableOf(run.pipeline, run.partition), slot),
    partition: partition && {
      ...partition,
      values: turn.vault.loadPartition(catalog.partition(partition.set, partition.key)!, turn.redactor)
        .values,
    },
    run: { id: run.id, pipeline: run.pipeline, generation: run.generation, startedBy: run.startedBy },
    task: task.name,
    ...given.ofItem,
    attempt: task.attempts,
    zone: run.zone,
    params: turn.vault.loadParams(run, turn.redactor),
    vars: resolveVars(pipeline, services.env),
    inputs: mapValues(definition.inputs, (from) => given.tasks[from]?.output ?? null),
    parent: given.parent,
    cursor: given.cursor,
    checkpoint: { value: given.checkpoint },
  };
}

export function taskContextOf(services: Services, turn: Turn, facts: TaskFacts): TaskContext {
  const { db, engine, secretBox } = services;
  const { secretPrefix = "" } = services.project;
  const hide = (value: string): void => turn.redactor.hide(value);
  const whole = (stored: Partition): Partition => turn.vault.loadPartition(stored, turn.redactor);
  const checkpoint: TaskContext["checkpoint"] = {
    value: facts.checkpoint.value,
    async save(value) {
      await turn.saveCheckpoint(value);
      checkpoint.value = value;
    },
  };
  return {
    ...facts,
    async stateOf(other) {
      const { run, pipeline } = turn.claim;
      const name = findTask(pipeline, typeof other === "string" ? other : other.name);
      return (await turn.persist(() => taskOutputs(db, run.id, [name])))[0]!.state;
    },
    log: (line) => turn.log.write(`${line}\n`),
    progress: (progress) => turn.log.progress(progress),
    checkpoint,
    signal: turn.stopper.signal,
    secrets: {
      hide,
      async get(name) {
        const value = await turn.persist(() => readSecret(db, secretBox, secretPrefix + name));
        if (value !== undefined) hide(value);
        return value;
      },
      set: (name, value) => (
        hide(value),
        turn.write(({ sql }) => writeSecret(sql, secretBox, secretPrefix + name, value))
      ),
    },
    partitions: {
      async get(set, key) {
        const stored = (await turn.persist(() => engine.catalog())).partition(set, key);
        return stored && whole(stored);
      },
      put: async (set, key, edit) =>
        whole(await turn.write((writes) => writes.savePartition(set, key, edit, turn.redactor))),
    },
    db: db.knex,
    sql: db,
    settings: services.project.settings,
    now: () => services.clock.now(),
    markStale: async (window, reason) => {
      await turn.write((writes) => writes.markStale(window));
      turn.log.write(
        `${OWN_NOTE}What read ${window.from.toISOString()} to ${window.to.toISOString()} is now stale: ${reason}\n`,
      );
    },
  };
}
