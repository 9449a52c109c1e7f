import type { JobContext } from "../../../definitions/job-type.ts";
import type { Project } from "../../../definitions/project.ts";
import { type Clock, MINUTE, SECOND } from "../../../model/clock.ts";
import { OWN_NOTE } from "../../../model/task.ts";
import { abortedOr, type Exit, type GroupRequest } from "../process/group.ts";
import { type Imports, Parent } from "./parent.ts";

/** Long enough for a pipeline that runs every five or ten minutes to stay warm. */
const LONGEST_IDLE = 15 * MINUTE;
/** Each may hold hundreds of megabytes. */
const MOST_IDLE = 4;

interface Kept {
  parent: Parent;
  /** Each release, and each reload, is another object. */
  project: Project;
  /** Its command, folder and imports. */
  kind: string;
  clock: Clock;
  tasks: number;
  lastUsed: number;
  retired: boolean;
}

/** This process's parents, the longest idle first. */
const parents = new Set<Kept>();
const stopping = new Set<Promise<void>>();
let timer: NodeJS.Timeout | undefined;

function stopUnwanted(): void {
  const idle = [...parents].filter(({ tasks }) => tasks === 0).reverse();
  for (const [rank, kept] of idle.entries()) {
    const { parent, retired, clock, lastUsed } = kept;
    if (!retired && parent.isReady && rank < MOST_IDLE && +clock.now() - lastUsed < LONGEST_IDLE) continue;
    parents.delete(kept);
    const stopped: Promise<void> = parent.stop().finally(() => stopping.delete(stopped));
    stopping.add(stopped);
  }
  if (parents.size > 0) return;
  clearInterval(timer);
  timer = undefined;
}

async function look(): Promise<void> {
  // A release's files never change, but those of the folder given to `dev` or `start` may.
  for (const kept of [...parents].filter(({ project }) => !project.location))
    if (await kept.parent.isOutdated()) kept.retired = true;
  stopUnwanted();
}

/** No parent gets another task. Resolves when the idle ones have gone; the others go as their tasks end. */
export async function retireParents(): Promise<void> {
  for (const kept of parents) kept.retired = true;
  stopUnwanted();
  await Promise.all(stopping);
}

/** Runs a task in a fork of a parent that suits it. If there is none, `request` starts one. */
export async function runInFork(
  context: JobContext<unknown>,
  imports: Imports,
  task: object,
  request: GroupRequest,
): Promise<Exit> {
  const { project, clock } = context.services;
  const kind = JSON.stringify([request.script, request.args, request.cwd, imports]);
  const alike = (): Kept[] =>
    [...parents].filter((kept) => kept.project === project && kept.kind === kind && !kept.retired);
  const suitable = (): Kept | undefined =>
    alike().find(({ parent }) => parent.isReady && parent.suits(request.env));

  // Which variables matter is known only after the imports, so one that is starting is waited for.
  let kept = suitable();
  const starting = alike().filter(({ parent }) => !parent.isReady && parent.suits(request.env));
  for (const { parent } of starting) {
    if (kept) break;
    await abortedOr(Promise.allSettled([parent.started]), request.signal);
    kept = suitable();
  }
  request.signal.throwIfAborted();
  kept ??= {
    parent: new Parent(imports, request),
    project,
    kind,
    clock,
    tasks: 0,
    lastUsed: 0,
    retired: false,
  };
  parents.add(kept);
  kept.tasks += 1;
  timer ??= setInterval(() => void look(), SECOND).unref();
  try {
    const failure = await kept.parent.started;
    if (failure) return { ...failure, code: failure.code === 0 ? 1 : failure.code };
    for (const note of kept.parent.notes) context.log(OWN_NOTE + note);
    return await kept.parent.run(task, request);
  } finally {
    kept.tasks -= 1;
    kept.lastUsed = +clock.now();
    parents.delete(kept);
    parents.add(kept);
    stopUnwanted();
  }
}
