import { lateAmong } from "../../alerts/tables/deadlines/shown.ts";
import { runDetail } from "../../model/calendar/labels.ts";
import type { Counts, ShownRun } from "../../model/console.ts";
import { FINAL_RUN_STATES, idsOf, OPEN_RUN_STATES, type Run } from "../../model/run.ts";
import { firstLine } from "../../model/text/words.ts";
import { directoryOf } from "../../platform/slack/directory.ts";
import { slackIsOn } from "../../platform/slack/client.ts";
import type { StateCounts } from "../../reports/tables/tallies/states.ts";
import type { Services } from "../../services.ts";

export const timeOf = (time: Date | string | null | undefined): number | null =>
  time ? new Date(time).getTime() : null;

/** Field by field, so that nothing of the engine's, such as sealed parameters, leaves by accident. */
export async function shownRuns({ db }: Services, runs: Run[]): Promise<ShownRun[]> {
  const late = new Set((runs.length > 0 ? await lateAmong(db, idsOf(runs)) : []).map(({ runId }) => runId));
  return runs.map((run) => ({
    id: run.id,
    pipeline: run.pipeline,
    label: runDetail(run),
    state: run.state,
    stale: run.stale,
    late: late.has(run.id),
    generation: run.generation,
    reason: run.reason && firstLine(run.reason),
    at: (run.slot ?? run.createdAt).getTime(),
    startedAt: timeOf(run.startedAt),
    finishedAt: timeOf(run.finishedAt),
    deadline: timeOf(run.deadline),
  }));
}

const STATES = [...OPEN_RUN_STATES, ...FINAL_RUN_STATES];

export function countsOf(rows: StateCounts[]): Counts {
  const counts: Counts = {};
  for (const row of rows)
    for (const state of STATES) if (row[state] > 0) counts[state] = (counts[state] ?? 0) + row[state];
  return counts;
}

/** What to call a person, a group or an `actorKey`. Where Slack does not say, the id has to do. */
export async function nameOf(services: Services, key: string): Promise<string> {
  if (key.startsWith("system:")) return "Signalbox";
  if (key.startsWith("token:")) return `the token ${key.slice("token:".length)}`;
  const id = key.replace(/^slack:/, "");
  const written = [...(services.engine.lastCatalog?.slackIds ?? [])].find(([, known]) => known === id)?.[0];
  if (!/^[UW][A-Z0-9]+$/.test(id) || !slackIsOn(services)) return written ?? id;
  return directoryOf(services)
    .person(id)
    .then(
      ({ name }) => name,
      () => written ?? id,
    );
}
