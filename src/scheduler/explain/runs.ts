import { day, runLabel } from "../../model/calendar/labels.ts";
import { ruleAt } from "../../model/calendar/timetable.ts";
import { dateIn } from "../../model/calendar/zones.ts";
import { loadParentEdges } from "../tables/edges.ts";
import { loadRuns, likeliestFreshParent } from "../tables/runs/load.ts";
import { runLimits } from "../rules/limit-keys.ts";
import {
  type EdgeWithParent,
  parentText,
  edgeStatus,
  hadNothingToDo,
  tasksText,
} from "../../model/runs/dependencies.ts";
import type { Catalog } from "../../model/catalog.ts";
import { pausesAt } from "../../model/pause.ts";
import { gaveUpOnParent, type Run, TIMED_OUT } from "../../model/run.ts";
import { FRESH } from "../../model/slot.ts";
import type { Services } from "../../services.ts";
import { type Reason, because, firstFew } from "./reason.ts";
import { holdReason, limitReason, pauseReason } from "./limits.ts";
import { taskReasons } from "./tasks.ts";
import { outdatedParents } from "../tables/runs/staleness.ts";
import { holdOn } from "../../model/hold.ts";

// Past this many runs only the first cause of each is followed, and past this depth the runs between are left out.
const RUNS_IN_FULL = 25;
const DEEPEST = 8;

export function stateText(run: Run): string {
  if (hadNothingToDo(run)) return "had nothing to do";
  if (run.state === "failed" || run.state === "succeeded") return run.state;
  return run.state === "cancelled" || run.state === "skipped" ? `was ${run.state}` : `is ${run.state}`;
}

const HELD = "it was left out of a rerun, and is held until someone releases it";

/** Walks up from a run, along the stored edges, to what really holds it. */
export class Explainer {
  readonly #services: Services;
  readonly #catalog: Catalog;
  readonly #seen = new Set<number>();

  constructor(services: Services, catalog: Catalog) {
    this.#services = services;
    this.#catalog = catalog;
  }

  /** `needed`: only these tasks of it matter. */
  async causesOf(run: Run, depth = 0, needed?: string[] | null): Promise<Reason[]> {
    this.#seen.add(run.id);
    const { clock, db, engine } = this.#services;
    switch (run.state) {
      case "scheduled":
        return [
          because("slot", "its slot has not come", { until: run.slot ?? undefined }),
          ...this.#pauses(run.pipeline, run.partition, run.slot!),
          ...(await this.#parents(run, depth)),
        ];
      case "waiting":
      case "blocked": {
        const causes = await this.#parents(run, depth);
        if (run.held) causes.unshift(because("held", HELD, { runId: run.id }));
        if (causes.length === 0) causes.push(...(await this.#staleness(run)));
        if (run.timeoutAt)
          causes.push(
            because("waiting", "it fails if a parent's timeout passes first", { until: run.timeoutAt }),
          );
        return [...causes, ...this.#pauses(run.pipeline, run.partition, clock.now())];
      }
      case "queued": {
        const pauses = this.#pauses(run.pipeline, run.partition, clock.now());
        if (pauses.length > 0) return pauses;
        const limits = runLimits(this.#catalog, run, await engine.definition(run.version), clock.now());
        return [await limitReason(db, this.#catalog, run, run.parkedOn ?? "", limits)];
      }
      default: {
        if (run.state === "failed" && gaveUpOnParent(run.reason)) return this.#gaveUp(run, depth);
        const hasTasks = run.state === "running" || run.state === "failed";
        const causes = hasTasks ? await taskReasons(this.#services, this.#catalog, run, needed) : [];
        // A run's timeout is no task's fault, and may follow one.
        if (run.reason && (causes.length === 0 || run.reason.startsWith(TIMED_OUT)))
          causes.push(because("ended", run.reason, { runId: run.id }));
        return [...causes, ...(run.stale ? await this.#staleness(run) : [])];
      }
    }
  }

  async #gaveUp(run: Run, depth: number): Promise<Reason[]> {
    const lacking = await this.#parents(run, depth);
    const text = lacking.length > 0 ? run.reason! : `${run.reason} It lacks no parent now, so rerun it.`;
    return [because("ended", text, { runId: run.id }), ...lacking];
  }

  #pauses(pipeline: string, partition: string, time: Date): Reason[] {
    const hold = holdOn(this.#catalog, pipeline);
    return [
      ...pausesAt(this.#catalog, { pipeline, partition }, time).map(pauseReason),
      ...(hold ? [holdReason(hold)] : []),
    ];
  }

  async #staleness(run: Run): Promise<Reason[]> {
    const parents = await outdatedParents(this.#services.db, run);
    if (parents.length === 0) return [because("stale", "newer data came after it ran", { runId: run.id })];
    const advice =
      run.state === "blocked"
        ? ", and another parent has the newer data: rerun it, or mark it succeeded"
        : "";
    return firstFew(parents, (parent) => {
      const state = parent.stale ? `is stale${advice}` : "has run again since it was read";
      return because("stale", `${runLabel(parent)} ${state}`, { runId: parent.id });
    });
  }

  async #parents(run: Run, depth: number): Promise<Reason[]> {
    const groups = new Map<string, { done: number; open: EdgeWithParent[] }>();
    for (const edge of await loadParentEdges(this.#services.db, [run.id])) {
      const group = groups.get(edge.parentPipeline) ?? { done: 0, open: [] };
      groups.set(edge.parentPipeline, group);
      const status = edgeStatus(this.#catalog, run, edge);
      if (status === "met" || status === "nothing-to-do") group.done++;
      else if (status === "blocking" || status === "unmet") group.open.push(edge);
    }
    const blocks = (edge: EdgeWithParent): number =>
      Number(edgeStatus(this.#catalog, run, edge) === "blocking");
    const lacking = [...groups.values()].filter(({ open }) => open.length > 0);
    for (const { open } of lacking)
      open.sort((a, b) => blocks(b) - blocks(a) || Number(a.parentSlot) - Number(b.parentSlot));
    lacking.sort((a, b) => blocks(b.open[0]!) - blocks(a.open[0]!));
    if (this.#seen.size > RUNS_IN_FULL && lacking[0])
      return [await this.#parent(lacking[0].open[0]!, depth + 1)];
    return firstFew(lacking, async ({ done, open }) => {
      if (done + open.length === 1) return this.#parent(open[0]!, depth + 1, "needs ");
      const text = `needs ${open[0]!.parentPipeline} for ${this.#datesOf(open)}: ${done} of ${done + open.length} done`;
      return { kind: "parents", text, causes: await firstFew(open, (edge) => this.#parent(edge, depth + 2)) };
    });
  }

  #datesOf(edges: EdgeWithParent[]): string {
    const timetable = this.#catalog.timetableOf(edges[0]!.parentPipeline, edges[0]!.parentPartition);
    const zone = (timetable && ruleAt(timetable, edges[0]!.parentSlot)?.zone) ?? "UTC";
    const times = edges.map((edge) => edge.parentSlot).sort((a, b) => Number(a) - Number(b));
    return [...new Set([times[0]!, times.at(-1)!].map((time) => day(dateIn(time, zone))))].join(" to ");
  }

  async #parent(edge: EdgeWithParent, depth: number, lead = ""): Promise<Reason> {
    const [parent] = edge.parentId === null ? [] : await loadRuns(this.#services.db, [edge.parentId]);
    if (!parent) return this.#absentParent(edge, depth, lead);
    const link = edge.tasks ? ", whose run" : lead && ", which";
    const text = `${lead}${tasksText(edge)}${runLabel(parent)}${link} ${stateText(parent)}`;
    const causes = this.#seen.has(parent.id) ? [] : await this.causesOf(parent, depth, edge.tasks);
    const onlyPassesOn = depth > DEEPEST && causes.length > 0 && causes[0]!.kind === "parent";
    return onlyPassesOn ? causes[0]! : { kind: "parent", text, runId: parent.id, causes };
  }

  async #absentParent(edge: EdgeWithParent, depth: number, lead: string): Promise<Reason> {
    const { parentPipeline, parentPartition, parentSlot } = edge;
    const name = `${lead}${parentText(this.#catalog, edge)}`;
    if (edge.parentKey !== FRESH) {
      const text = `${name}${lead ? ", whose slot" : ": its slot"} has not come`;
      const causes = this.#pauses(parentPipeline, parentPartition, parentSlot);
      return { kind: "slot", text, until: parentSlot, causes };
    }
    const [first] = await likeliestFreshParent(this.#services.db, edge);
    const causes = first ? [await this.#parent({ ...edge, parentId: first.id }, depth + 1)] : [];
    return { kind: "parents", text: `${name}; none has succeeded yet`, causes };
  }
}
