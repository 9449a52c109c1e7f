// The rows that a commit needs are mostly those that the last few wrote, and reading rows is much of its cost. So
// Postgres is asked only for those that another transaction has written since.
import { copyJson } from "../../model/json.ts";
import type { Run } from "../../model/run.ts";
import { isFinalTask, type Task, type TaskRef } from "../../model/task.ts";
import { Roster } from "../../platform/roster.ts";
import type { Sql } from "../../platform/storage/database.ts";
import type { Snapshot } from "../rules/snapshot.ts";
import { loadChangedRuns } from "../tables/runs/load.ts";
import { loadChangedTasks } from "../tables/tasks/load.ts";

const MOST_ROWS = 15_000;

/** `writer` is the id of the transaction that wrote the row. */
interface Copy<Row> {
  row: Row;
  writer: number;
}

interface OpenRun {
  run: Copy<Run> | undefined;
  tasks: Map<string, Copy<Task>>;
}

// V8 gives each copy of a copy a new shape, which would slow every rule. So all start from the same blank.
const blankOf = (row: object): object => Object.fromEntries(Object.keys(row).map((key) => [key, null]));
let blankRun: object | undefined;
let blankTask: object | undefined;

const copyTask = (task: Task): Task => Object.assign({ ...(blankTask ??= blankOf(task)) }, task);
const copyDate = (date: Date | null): Date | null => date && new Date(date);
/** What a task's context holds is copied too, since its code may change that in place. */
const copyRun = (run: Run): Run =>
  Object.assign({ ...(blankRun ??= blankOf(run)) }, run, {
    params: copyJson(run.params),
    slot: copyDate(run.slot),
    periodStart: copyDate(run.periodStart),
    periodEnd: copyDate(run.periodEnd),
  });

/** Copies of the rows that one connection has written. After a failover, the same transaction ids mean other writes. */
export class RememberedRows {
  readonly #runs = new Roster<number, OpenRun>();
  #rows = 0;

  async loadRuns(sql: Sql, ids: number[]): Promise<Run[]> {
    const copies = ids.map((id) => this.#runs.get(id)?.run);
    return merged(copies, await loadChangedRuns(sql, ids, writersOf(copies)), (run) => run.id, copyRun);
  }

  async loadTasks(sql: Sql, refs: TaskRef[]): Promise<Task[]> {
    const copies = refs.map(({ runId, name }) => this.#runs.get(runId)?.tasks.get(name));
    const changed = await loadChangedTasks(sql, refs, writersOf(copies));
    return merged(copies, changed, (task) => `${task.runId}/${task.name}`, copyTask);
  }

  /** Call it once the transaction `writer` has committed, and before its rows are handed to anyone. */
  remember(
    snapshot: Snapshot,
    written: { runs: Iterable<Run>; tasks: Iterable<Task> },
    writer: number,
  ): void {
    if (this.#rows > MOST_ROWS) {
      this.#runs.clear();
      this.#rows = 0;
    }
    for (const task of written.tasks) {
      const { tasks } = this.#open(task.runId);
      this.#rows -= tasks.size;
      // A job elsewhere is not checked again soon.
      if (isFinalTask(task.state) || task.handle !== null) tasks.delete(task.name);
      else tasks.set(task.name, { row: copyTask(task), writer });
      this.#rows += tasks.size;
    }
    for (const run of written.runs) this.#open(run.id).run = { row: copyRun(run), writer };
    for (const { id, state, resting } of snapshot.runs.values()) {
      const ended = (state !== "running" || resting) && this.#runs.get(id);
      if (!ended) continue;
      this.#rows -= 1 + ended.tasks.size;
      this.#runs.delete(id);
    }
  }

  #open(id: number): OpenRun {
    let open = this.#runs.get(id);
    if (!open) {
      this.#runs.set(id, (open = { run: undefined, tasks: new Map() }));
      this.#rows++;
    }
    return open;
  }
}

/** No transaction has the id 0. */
const writersOf = (copies: (Copy<unknown> | undefined)[]): number[] =>
  copies.map((copy) => copy?.writer ?? 0);

function merged<Row extends Run | Task>(
  copies: (Copy<Row> | undefined)[],
  changed: Row[],
  keyOf: (row: Row) => unknown,
  copyOf: (row: Row) => Row,
): Row[] {
  const outdated = new Set(changed.map(keyOf));
  const rows = changed.filter((row) => row.state !== null);
  for (const copy of copies) {
    // Copied again, since the transaction that changes it may be rolled back.
    if (copy && (changed.length === 0 || !outdated.has(keyOf(copy.row)))) rows.push(copyOf(copy.row));
  }
  return rows;
}
