import type { Catalog } from "../../model/catalog.ts";
import type { TaskChange } from "../../model/change.ts";
import { type Graph, graphOf, type Pipeline, type TaskDefinition } from "../../model/pipeline.ts";
import type { Run, RunState } from "../../model/run.ts";
import { isBusy, type Limit, type Task, type TaskRef } from "../../model/task.ts";
import type { Rows } from "../../model/rows.ts";
import { definedName, indexOf, isItem } from "../../model/runs/items.ts";
import { definitionOf } from "../../model/runs/task-flow.ts";

/** How many places of a limit are taken, and how many waiters are parked on it. */
export interface LimitUse extends Omit<Rows["limits"], "cooling"> {
  /** For a rate: when each recently used place comes free, in epoch milliseconds. */
  cooling: number[];
}

export type FailedAttempt = Rows["failed_attempts"];

/** What the rules have left to do. Each item needs rows that may not be loaded yet; `settle` loads them and goes on. */
class Agenda {
  endedTasks: Task[] = [];
  /** Maps that have listed their items, and that others follow. */
  listedMaps: Task[] = [];
  /** Runs that have stopped and now take their next generation. */
  resets = new Set<Run>();
  /** Runs whose dependants must look again. */
  movedRuns = new Set<Run>();
  /** Unstarted runs that must look at their parents. */
  reviews = new Set<Run>();
  /** Run id to the priority it inherits. */
  raises = new Map<number, number>();
  /** Runs that may have nothing left to do but wait. */
  idleRuns = new Set<Run>();
  readyRuns = new Set<Run>();
  admittedRuns: Run[] = [];
  readyTasks = new Set<Task>();
  /** Places to give back; `coolsAt` for a rate's, which comes free later. */
  freed: { limit: Limit; coolsAt?: number }[] = [];
  /** Keys that a waiter left without being admitted. */
  unparked: string[] = [];
  /** Keys whose waiters deserve a look, and how many to look at. */
  openings = new Map<string, number>();
}

/** The rows that one transaction has loaded, as its rules have changed them. It does no I/O. */
export class Snapshot {
  readonly runs = new Map<number, Run>();
  readonly limits = new Map<string, LimitUse>();
  /** For each limit that has let work in: the least capacity that it was taken to have. A rate is left out. */
  readonly capacities = new Map<string, number>();
  readonly agenda = new Agenda();
  /** Each changed run as it was before; null for a new one. */
  readonly before = new Map<Run, { state: RunState; generation: number } | null>();
  readonly taskChanges: TaskChange[] = [];
  readonly offered = new Set<Task>();
  readonly stopped = new Set<Task>();
  readonly unwritten = {
    runs: new Set<Run>(),
    tasks: new Set<Task>(),
    limits: new Set<LimitUse>(),
    /** As JSON text. */
    outputs: new Map<Task, string>(),
    failedAttempts: [] as FailedAttempt[],
  };
  readonly now: Date;
  /** The database's clock, for leases and offers. */
  readonly realNow: Date;
  catalog: Catalog;
  readonly #tasks = new Map<number, Map<string, Task>>();
  readonly #definitions: ReadonlyMap<string, Pipeline>;

  constructor(now: Date, realNow: Date, catalog: Catalog, definitions: ReadonlyMap<string, Pipeline>) {
    this.now = now;
    this.realNow = realNow;
    this.catalog = catalog;
    this.#definitions = definitions;
  }

  task(ref: TaskRef): Task | undefined {
    return this.#tasks.get(ref.runId)?.get(ref.name);
  }

  /** The run's tasks that are loaded. */
  tasksOf(runId: number): Map<string, Task> {
    let tasks = this.#tasks.get(runId);
    if (!tasks) this.#tasks.set(runId, (tasks = new Map()));
    return tasks;
  }

  runOf(task: Task): Run {
    return this.runs.get(task.runId)!;
  }

  graph(run: Run): Graph {
    return graphOf(this.#definitions.get(run.version)!);
  }

  /** The newest definition of the run's pipeline or, if that was removed, the run's own. */
  newestOf(run: Run): Pipeline {
    return this.catalog.pipelines.get(run.pipeline) ?? this.graph(run).pipeline;
  }

  definitionOf(task: Task): TaskDefinition {
    return definitionOf(this.graph(this.runOf(task)), task);
  }

  addRun(run: Run): Run {
    this.runs.set(run.id, run);
    this.before.set(run, null);
    this.unwritten.runs.add(run);
    return run;
  }

  editRun(run: Run, edit: Partial<Run>): void {
    if (!this.before.has(run)) this.before.set(run, { state: run.state, generation: run.generation });
    this.unwritten.runs.add(Object.assign(run, edit));
  }

  editTask(task: Task, edit: Partial<Task>): void {
    const wasBusy = isBusy(task);
    this.unwritten.tasks.add(Object.assign(task, edit));
    if (isBusy(task) === wasBusy) return;
    const run = this.runOf(task);
    this.editRun(run, { busyTasks: run.busyTasks + (wasBusy ? -1 : 1) });
    if (run.busyTasks === 0) this.agenda.idleRuns.add(run);
  }

  recordTask(task: Task, what: TaskChange["what"], elapsedSince?: Date | null, lost?: boolean): void {
    const run = this.runOf(task);
    const { sla, onPrint } = this.definitionOf(task);
    this.taskChanges.push({
      kind: "task",
      at: this.now.getTime(),
      runId: run.id,
      pipeline: run.pipeline,
      partition: run.partition,
      generation: run.generation,
      watched: run.watched,
      task: definedName(task.name),
      index: indexOf(task.name),
      state: task.state,
      what,
      attempt: task.attempts,
      elapsed: elapsedSince ? Math.max(0, this.now.getTime() - elapsedSince.getTime()) : undefined,
      lost,
      hasSla: sla !== undefined && !isItem(task.name),
      tellsPrints: onPrint === "warn" || undefined,
    });
  }
}
