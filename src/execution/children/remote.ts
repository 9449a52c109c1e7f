import type { CodeLocation } from "../../definitions/code-location.ts";
import type { JobContext } from "../../definitions/job-type.ts";
import { MINUTE } from "../../model/clock.ts";
import { parseJson } from "../../model/json.ts";
import type { Services } from "../../services.ts";
import type { Code } from "../worker/run-code.ts";
import type { RunnableJob } from "../worker/run-job.ts";
import { Stopper } from "../worker/stopper.ts";
import { taskContextOf, type TaskFacts } from "../worker/task-context.ts";
import type { Turn } from "../worker/turn.ts";
import type { JobMethod, JobTraits } from "./messages.ts";
import type { ChildPool } from "./pool.ts";

// Stand-ins for a project's code, which the worker calls as it would the code itself.

/** For the calls that no timeout or cancel covers. */
const LONGEST_CALL = 2 * MINUTE;

function timeLimit(): Stopper {
  const stopper = new Stopper();
  setTimeout(() => stopper.stop(new Error("The call timed out.")), LONGEST_CALL).unref();
  return stopper;
}

const valueOf = <Value>(json: string | undefined): Value => (json && parseJson(json)) as Value;

export function remoteCode(
  pool: ChildPool,
  location: CodeLocation,
  turn: Turn,
  services: Services,
  facts: TaskFacts,
): Code {
  const { run, pipeline, definition } = turn.claim;
  // A run that was under way at a rename keeps its release, whose code has the old name.
  const name = run.release === null ? run.pipeline : pipeline.name;
  const work = { kind: "task", pipeline: name, task: definition.name } as const;
  const context = (): object => taskContextOf(services, turn, facts);
  const task = { facts, settings: services.project.settings };
  return () => pool.run({ location, work, turn, context, task, stopper: turn.stopper }).then(valueOf);
}

/** `context` has the settings as written. The child fills them in from `scope`, and this throws if they will not do. */
export async function remoteJob(
  pool: ChildPool,
  location: CodeLocation,
  turn: Turn,
  context: JobContext<unknown>,
  scope: object,
): Promise<RunnableJob> {
  const { type } = turn.claim.definition.job;
  function call<Value>(method: JobMethod, handle?: unknown): Promise<Value> {
    const stopper = method === "start" || method === "check" ? turn.stopper : timeLimit();
    const job = { handle, scope: { ...scope, redactor: undefined } };
    return pool
      .run({ location, work: { kind: "job", type, method }, turn, context: () => context, job, stopper })
      .then(valueOf<Value>);
  }
  const { adopts, methods } = await call<JobTraits>("describe");
  const optional = <Value>(method: JobMethod): ((handle: unknown) => Promise<Value>) | undefined =>
    methods.includes(method) ? (handle) => call(method, handle) : undefined;
  const nameOf = optional<string | undefined>("nameOf");
  return {
    name: type,
    adopts,
    start: () => call("start"),
    check: optional("check"),
    cancel: optional("cancel"),
    nameOf: nameOf && ((handle) => nameOf(handle).catch(() => undefined)),
  };
}
