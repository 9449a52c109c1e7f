import { isDeepStrictEqual } from "node:util";
import { DAY, MINUTE } from "../../src/model/clock.ts";
import {
  displacement,
  type Evidence,
  type Execution,
  grouped,
  outputFor,
  type StoredRun,
  taskKey,
} from "../evidence.ts";
import { REGIONAL, slotsOf } from "../load.ts";
import { closedDates } from "../editions.ts";
import { namesOf, SHAPES, shapeOf } from "../project/shapes.ts";

function* endsAsItShould({ faults }: Evidence, run: StoredRun | undefined, what: string): Generator<string> {
  const doomed = run && SHAPES[run.pipeline]?.fails;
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
  const { firstDay, firstMinute, load, executions, runs, cutoff } = evidence;
  const bySlot = grouped(executions, ({ pipeline, partition, slot }) => `${pipeline} ${partition} ${slot}`);
  const days = slotsOf(firstDay, cutoff, DAY);
  const closed = closedDates(firstDay);
  const due = [
    ...slotsOf(firstMinute, cutoff, MINUTE).flatMap((slot) =>
      ["tick", "tock", "recent"].map((name) => `${name}  ${slot}`),
    ),
    ...REGIONAL.flatMap((name) =>
      load.regions.flatMap((key) => days.map((slot) => `${name} ${key} ${slot}`)),
    ),
  ];
  for (const slot of due) {
    const ids = runsOf(bySlot.get(slot));
    const run = runs.get(ids[0]!);
    if (slot.startsWith("opening") && closed.some((date) => slot.includes(date))) {
      if (ids.length > 0) yield `${slot} ran on a closed day`;
    } else if (ids.length === 1) yield* endsAsItShould(evidence, run, slot);
    else yield `${slot} ran as ${ids.length} runs`;
    if (!run || SHAPES[run.pipeline]!.options?.after) continue;
    const asked = load.rerun.has(run.id) ? 2 : 1;
    if (run.generation !== asked) yield `run ${run.id} is in generation ${run.generation}, not ${asked}`;
  }
}

/** A success is the result of the task's last attempt, which really ran to its end. */
export function* resultsAreReal(evidence: Evidence): Generator<string> {
  for (const { id: run, pipeline, generation, state } of evidence.runs.values()) {
    for (const [task, shape] of state === "succeeded" ? Object.entries(SHAPES[pipeline]?.tasks ?? {}) : []) {
      const stored = evidence.tasks.get(`${run} ${task}`);
      if (!stored && shape.since) continue;
      const keyOf = (name: string): string => taskKey({ run, generation }, name);
      const unfinished = namesOf(task, shape).find(
        (name) => evidence.attempts.get(keyOf(name))?.at(-1)?.threw !== false,
      );
      if (unfinished) yield `${keyOf(unfinished)} succeeded, but its last attempt never ran to its end`;
      else if (!isDeepStrictEqual(stored?.output, outputFor(evidence, { run, generation, pipeline }, task)))
        yield `${keyOf(task)} holds ${JSON.stringify(stored?.output)}, which is not its last attempt's result`;
    }
  }
}

/** A task runs again only after it failed, or after its own worker was struck. Outages cost no attempt. */
export function* attemptsAreNotWasted(evidence: Evidence): Generator<string> {
  for (const [key, list] of evidence.attempts) {
    const { run } = list[0]!;
    const { once, does } = shapeOf(list[0]!)!;
    if (once) {
      if (list.length > 1) yield `${key} must never begin twice, and began ${list.length} times`;
      const failed = evidence.runs.get(run)?.state === "failed";
      if (failed && !displacement(evidence, list[0]!))
        yield `${key} was lost, though its worker was not struck`;
    }
    for (const [index, next] of list.slice(1).entries()) {
      const execution = list[index]!;
      // Any other throw is that of a checkpoint which was refused.
      const failed = execution.threw && execution.attempt === 1 && (does === "fail-once" || does === "leak");
      if (execution.attempt === next.attempt) yield `${key}: attempt ${next.attempt} ran twice`;
      else if (!failed && !displacement(evidence, execution, next)) {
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

export function* remoteJobsStartOnce({ jobs, load }: Evidence): Generator<string> {
  const byTicket = grouped(jobs, ({ ticket }) => ticket);
  for (const { pipeline, ticket } of load.accepted) {
    const starts = byTicket.get(ticket)?.length ?? 0;
    if (pipeline === "remote" && starts !== 1) yield `${ticket} started ${starts} remote jobs`;
  }
}
