import type { Change, ChangeReader, RunChange } from "../../model/change.ts";
import type { Sql, Transaction } from "../../platform/storage/database.ts";
import type { Snapshot } from "../rules/snapshot.ts";

// One row holds many changes, so that a batch pays for one insert however many tasks it moved.
const CHANGES_IN_ROW = 250;
const ROWS_IN_CLAIM = 100;

function runChanges(snapshot: Snapshot): RunChange[] {
  const at = snapshot.now.getTime();
  const changes: RunChange[] = [];
  for (const [run, before] of snapshot.before) {
    if (before?.state === run.state && before.generation === run.generation) continue;
    const since =
      run.state !== "running"
        ? run.finishedAt && run.startedAt
        : run.generation > 1
          ? run.readyAt
          : (run.slot ?? run.createdAt);
    // A run that was put back as it was has not succeeded or failed anew: its rerun was cancelled.
    const calledOff = before !== null && before.generation > run.generation;
    changes.push({
      kind: "run",
      at,
      runId: run.id,
      pipeline: run.pipeline,
      partition: run.partition,
      generation: run.generation,
      watched: run.watched,
      state: run.state,
      previous: before?.state ?? null,
      origin: run.origin,
      hasSla: snapshot.graph(run).hasSla,
      elapsed: since ? Math.max(0, at - since.getTime()) : undefined,
      ...(calledOff && { state: "cancelled", generation: before.generation, elapsed: undefined }),
    });
  }
  return changes;
}

export function changesOf(snapshot: Snapshot): Change[] {
  return [...snapshot.taskChanges, ...runChanges(snapshot)];
}

/** Gives each reader its own copy of the changes it wants. `wake` names those that want to hear at once. */
export function recordChanges(
  sql: Sql,
  readers: ChangeReader[],
  changes: Change[],
): { written: Promise<unknown> | undefined; wake: string[] } {
  const rows: { reader: string; items: Change[] }[] = [];
  const wake: string[] = [];
  for (const reader of readers) {
    const wanted = changes.filter((change) => reader.wants(change));
    if (wanted.length > 0 && reader.urgent) wake.push(reader.name);
    for (let from = 0; from < wanted.length; from += CHANGES_IN_ROW) {
      rows.push({ reader: reader.name, items: wanted.slice(from, from + CHANGES_IN_ROW) });
    }
  }
  const text =
    "insert into changes (reader, items) select * from json_to_recordset($1) as c(reader text, items json)";
  return { written: rows.length > 0 ? sql.query(text, [JSON.stringify(rows)]) : undefined, wake };
}

/** Takes a reader's oldest changes. They are gone once the transaction commits, and back if it does not. */
export async function claimChanges(
  tx: Transaction,
  reader: string,
): Promise<{ changes: Change[]; more: boolean }> {
  const rows = await tx.query<{ id: number; items: Change[] }>(
    `delete from changes where reader = $1 and id = any(array(
       select id from changes where reader = $1 order by id limit ${ROWS_IN_CLAIM} for update skip locked))
     returning id, items`,
    [reader],
  );
  rows.sort((a, b) => a.id - b.id);
  return { changes: rows.flatMap((row) => row.items), more: rows.length === ROWS_IN_CLAIM };
}
