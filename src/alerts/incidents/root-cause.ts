import type { Run } from "../../model/run.ts";
import type { Sql } from "../../platform/storage/database.ts";
import { lastParentsOf } from "../../scheduler/tables/runs/waiting.ts";
import { loadHistories, usual } from "../forecast/history.ts";

const DEEPEST = 50;

export interface Suspect {
  run: Run;
  /** When it ended or should end, in epoch milliseconds. */
  end: number;
}

/**
 * Follows late runs up through parents that have finished, for as long as the parent lost more time than the run
 * did itself. Forty children of one slow parent so lead to that parent, and make one incident.
 */
export async function rootCauses(sql: Sql, suspects: Suspect[]): Promise<Map<number, Run>> {
  const blamed = new Map<number, Run>();
  let level = suspects;
  for (let depth = 0; depth < DEEPEST && level.length > 0; depth++) {
    const parents = await lastParentsOf(
      sql,
      level.map(({ run }) => run.id),
    );
    if (parents.length === 0) break;
    const historyOf = await loadHistories(sql, [...parents, ...level.map(({ run }) => run)]);
    const lastParents = new Map(parents.map((parent) => [parent.childId, parent]));
    level = level.flatMap(({ run, end }) => {
      const parent = lastParents.get(run.id);
      if (!parent || !run.readyAt) return [];
      const parentEnd = parent.finishedAt!.getTime();
      const usualEnd = (parent.slot ?? parent.createdAt).getTime() + usual(historyOf(parent).lags);
      const inherited = parentEnd - Math.max(usualEnd, run.slot?.getTime() ?? 0);
      const own = end - run.readyAt.getTime() - usual(historyOf(run).work);
      if (inherited <= Math.max(0, own)) return [];
      blamed.set(run.id, parent);
      return [{ run: parent, end: parentEnd }];
    });
  }
  const rootOf = (run: Run): Run => (blamed.has(run.id) ? rootOf(blamed.get(run.id)!) : run);
  return new Map(suspects.map(({ run }) => [run.id, rootOf(run)]));
}
