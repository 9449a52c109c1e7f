import { DAY, MINUTE } from "../../src/model/clock.ts";
import {
  displacement,
  type Evidence,
  type Execution,
  grouped,
  type StoredRun,
  taskKey,
} from "../evidence.ts";
import { REGIONAL, slotsOf } from "../load.ts";
import { SHAPES } from "../project/shapes.ts";

function* endsAsItShould({ faults }: Evidence, run: StoredRun | undefined, what: string): Generator<string> {
  const doomed = run?.pipeline.startsWith("doomed");
  // Whether its failure was earned is for `attemptsAreNotWasted` to say.
  const mayFail = run?.pipeline === "fragile" && faults.length > 0 && run.state === "failed";
  if (!mayFail && run?.state !== (doomed ? "failed" : "succeeded")) {
    yield `${what} is ${run ? `run ${run.id}, which is ${run.state} (${run.reason})` : "not stored"}`;
  }
}

function runsOf(executions: Execution[] = []): number[] {
  return [...new Set(executions.map(({ run }) => run))];
}

export function* triggersEndOnce(evidence: Evidence): Generator<string> {
  const { load, executions, runs } = evidence;
  yield* load.problems;
  const byTicket = grouped(executions, ({ ticket }) => ticket);
  for (const { pipeline, ticket, run } of load.accepted) {
    yield* endsAsItShould(evidence, runs.get(run), `${ticket} (${pipeline})`);
    const others = runsOf(byTicket.get(ticket)).filter((id) => id !== run);
    if (others.length > 0) yield `${ticket} was promised run ${run}, but also ran as ${others.join(", ")}`;
    if ((runs.get(run)?.generation ?? 1) > 1) yield `${ticket} was rerun, which nobody asked for`;
  }
}

export function* slotsEndOnce(evidence: Evidence): Generator<string> {
  const { cluster, load, executions, runs, cutoff } = evidence;
  const bySlot = grouped(executions, ({ pipeline, partition, slot }) => `${pipeline} ${partition} ${slot}`);
  const days = slotsOf(cluster.firstDay, cutoff, DAY);
  const due = [
    ...slotsOf(cluster.firstMinute, cutoff, MINUTE).flatMap((slot) => [`tick  ${slot}`, `tock  ${slot}`]),
    ...REGIONAL.flatMap((name) =>
      load.regions.flatMap((key) => days.map((slot) => `${name} ${key} ${slot}`)),
    ),
  ];
  for (const slot of due) {
    const ids = runsOf(bySlot.get(slot));
    const run = runs.get(ids[0]!);
    if (ids.length === 1) yield* endsAsItShould(evidence, run, slot);
    else yield `${slot} ran as ${ids.length} runs`;
    if (!run || SHAPES[run.pipeline]!.options?.after) continue;
    const asked = load.rerun.has(run.id) ? 2 : 1;
    if (run.generation !== asked) yield `run ${run.id} is in generation ${run.generation}, not ${asked}`;
  }
}

/** A success is the result of the task's last attempt, which really ran to its end. */
export async function* resultsAreReal({ cluster, attempts, runs }: Evidence): AsyncGenerator<string> {
  const rows = await cluster.sql.query<{ runId: number; name: string; output: unknown }>(
    "select run_id, name, output from tasks where state = 'succeeded'",
  );
  const outputs = new Map(rows.map(({ runId, name, output }) => [`${runId} ${name}`, output]));
  for (const { id, pipeline, generation, state } of runs.values()) {
    for (const task of state === "succeeded" ? Object.keys(SHAPES[pipeline]?.tasks ?? {}) : []) {
      const key = taskKey({ run: id, generation }, task);
      const [last, stored] = [attempts.get(key)?.at(-1), outputs.get(`${id} ${task}`)];
      if (last?.threw !== false) yield `${key} succeeded, but its last attempt never ran to its end`;
      else if (stored !== last.id)
        yield `${key} holds the result ${String(stored)}, but its last attempt was ${last.id}`;
    }
  }
}

/** A task runs again only after it failed, or after its own worker was struck. Outages cost no attempt. */
export function* attemptsAreNotWasted(evidence: Evidence): Generator<string> {
  for (const [key, list] of evidence.attempts) {
    const { pipeline, task, run } = list[0]!;
    if (SHAPES[pipeline]!.tasks[task]!.once) {
      if (list.length > 1) yield `${key} must never begin twice, and began ${list.length} times`;
      const failed = evidence.runs.get(run)?.state === "failed";
      if (failed && !displacement(evidence, list[0]!))
        yield `${key} was lost, though its worker was not struck`;
    }
    for (const [index, next] of list.slice(1).entries()) {
      const execution = list[index]!;
      if (execution.attempt === next.attempt) yield `${key}: attempt ${next.attempt} ran twice`;
      else if (!execution.threw && !displacement(evidence, execution, next)) {
        yield `${key}: attempt ${execution.attempt} (${execution.id}) was replaced, though its worker was not struck`;
      }
    }
  }
}

export function* lostLeasesWriteNothing({ attempts }: Evidence): Generator<string> {
  for (const [key, list] of attempts) {
    for (const [index, next] of list.slice(1).entries()) {
      const { saves, attempt } = list[index]!;
      if (saves.some((asked) => asked > next.began)) {
        yield `${key}: attempt ${attempt} saved a checkpoint after attempt ${next.attempt} had begun`;
      }
    }
  }
}

export function* remoteJobsStartOnce({ cluster, load }: Evidence): Generator<string> {
  const byTicket = grouped(cluster.platform.jobs.values(), ({ ticket }) => ticket);
  for (const { pipeline, ticket } of load.accepted) {
    const starts = byTicket.get(ticket)?.length ?? 0;
    if (pipeline === "remote" && starts !== 1) yield `${ticket} started ${starts} remote jobs`;
  }
}
