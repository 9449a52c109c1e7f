import type { Pipeline } from "../../model/pipeline.ts";
import { isUnstarted, type Run, idsOf, WHOLE_RUN } from "../../model/run.ts";
import { groupedBy } from "../../model/group-by.ts";
import { hadNothingToDo } from "../../model/runs/dependencies.ts";

export type LeftStale = "excluded" | "protected" | "ask" | "own-future" | "below-stale" | "not-asked";

export interface CascadeEdge {
  parentId: number;
  childId: number;
  /** The child needs only tasks that a rerun of this parent keeps, unless the parent's own parents change too. */
  kept?: boolean;
}

/** Applies to the runs with these ids; the others rerun whole, since their parents change. */
export interface FromTask {
  name: string;
  runIds: number[];
}

export interface CascadeOptions {
  downstream?: boolean | undefined;
  /** Pipelines to leave out. */
  exclude?: string[] | undefined;
  /** Also the later periods of a pipeline that depends on its own past. */
  laterPeriods?: boolean | undefined;
}

export interface Cascade {
  /** Parents before their dependants, older periods first. */
  runs: Run[];
  leftStale: { run: Run; why: LeftStale }[];
  /** Runs that have not started and will not: left out now, left out earlier, or below one of those. */
  held: { run: Run; why: "excluded" | "already" | "below-held" }[];
  /** Blocked runs outside the cascade that go on by themselves once their parents have succeeded. */
  carryOn: Run[];
  /** Edges along which nothing changes, though their parent runs again. */
  kept?: CascadeEdge[];
}

/** Why a pipeline does not follow its parents' rerun, if it does not. */
export function refusalOf(pipeline: Pipeline | undefined, options: CascadeOptions): LeftStale | undefined {
  if (!options.downstream) return "not-asked";
  if (!pipeline || options.exclude?.includes(pipeline.name)) return "excluded";
  return ({ auto: undefined, ask: "ask", stale: "protected" } as const)[pipeline.onUpstreamRerun];
}

/** Where a rerun of a started run begins: a task, `*` for the whole run, or null for the tasks that did not succeed. */
export function rerunFromOf(run: Run, fromTask: FromTask | undefined): string | null {
  if (fromTask?.runIds.includes(run.id)) return fromTask.name;
  // Where no task failed, as in a run that was marked failed afterwards, starting from the failed ones would do nothing.
  const noneFailed = run.finishedAt !== null && run.startedAt !== null && run.failedTasks === 0;
  return run.state === "succeeded" || noneFailed ? WHOLE_RUN : null;
}

/** In rounds, each holding the runs whose parents are all in earlier ones. */
function* inOrder(runs: Run[], links: CascadeEdge[]): Generator<void, { run: Run; parents: Run[] }[]> {
  const nodes = new Map<number, { run: Run; parents: Run[]; children: number[]; unmet: number }>();
  for (const run of runs) yield void nodes.set(run.id, { run, parents: [], children: [], unmet: 0 });
  for (const { parentId, childId } of links) {
    yield;
    const [parent, child] = [nodes.get(parentId), nodes.get(childId)];
    if (!parent || !child) continue;
    parent.children.push(childId);
    child.unmet = child.parents.push(parent.run);
  }
  const ordered = [];
  for (let round = [...nodes.values()].filter((node) => node.unmet === 0); round.length > 0;) {
    round.sort(
      ({ run: a }, { run: b }) =>
        (a.pipeline === b.pipeline ? 0 : a.pipeline.localeCompare(b.pipeline)) ||
        (a.slot?.getTime() ?? 0) - (b.slot?.getTime() ?? 0) ||
        a.id - b.id,
    );
    yield;
    for (const node of round) ordered.push(node);
    round = round.flatMap((node) =>
      node.children.map((id) => nodes.get(id)!).filter((child) => --child.unmet === 0),
    );
  }
  return ordered;
}

/**
 * Sorts the runs below the targets into those that run again, are left stale, are held, or carry on. It yields wherever
 * its caller may take a break.
 */
export function* planningCascade(
  targets: Run[],
  below: Run[],
  links: CascadeEdge[],
  pipelines: ReadonlyMap<string, Pipeline>,
  options: CascadeOptions,
): Generator<void, Cascade> {
  const asked = new Set(idsOf(targets));
  const again = new Set<Run>();
  const left = new Map<Run, LeftStale>();
  const held = new Map<Run, Cascade["held"][number]["why"]>();
  const goingOn = new Set<Run>();
  const keeping = new Set<number>();
  const keptLinks = groupedBy(
    links.filter((link) => link.kept),
    (link) => link.childId,
  );
  const kept: CascadeEdge[] = [];
  for (const { run, parents: all } of yield* inOrder([...below, ...targets], links)) {
    yield;
    const unchanged = (keptLinks.get(run.id) ?? []).filter(({ parentId }) => keeping.has(parentId));
    kept.push(...unchanged);
    const parents = all.filter(({ id }) => !unchanged.some(({ parentId }) => parentId === id));
    const changed = parents.filter((parent) => again.has(parent));
    const belowStale = parents.some((parent) => left.has(parent));
    const belowHeld = parents.some((parent) => held.has(parent));
    if (asked.has(run.id)) {
      again.add(run);
      if (changed.length === 0 && !belowStale && !run.stale) keeping.add(run.id);
    } else if (isUnstarted(run.state) && run.id > 0) {
      // It has read nothing yet, so it cannot be stale: unless it is held, it runs when its parents have.
      if (changed.length === 0 && !belowHeld && !parents.some((parent) => goingOn.has(parent))) continue;
      if (run.held) held.set(run, "already");
      else if (options.exclude?.includes(run.pipeline)) held.set(run, "excluded");
      else if (belowHeld) held.set(run, "below-held");
      else if (options.downstream && changed.length > 0) again.add(run);
      else goingOn.add(run);
    } else if (
      (changed.length > 0 || belowStale) &&
      (run.state !== "skipped" || run.skip === "before-start" || hadNothingToDo(run))
    ) {
      const refusal = refusalOf(pipelines.get(run.pipeline), options);
      const ownFuture = !options.laterPeriods && changed.every((parent) => parent.pipeline === run.pipeline);
      const why =
        refusal === "not-asked"
          ? refusal
          : belowStale || belowHeld
            ? "below-stale"
            : (refusal ?? (ownFuture ? "own-future" : undefined));
      if (why) left.set(run, why);
      else again.add(run);
    }
  }
  const leftStale = [...left]
    .filter(([run]) => run.id > 0 && (run.state !== "skipped" || hadNothingToDo(run)))
    .map(([run, why]) => ({ run, why }));
  return {
    runs: [...again],
    leftStale,
    ...(kept.length > 0 && { kept }),
    held: [...held].map(([run, why]) => ({ run, why })),
    carryOn: [...goingOn].filter((run) => run.state === "blocked"),
  };
}
