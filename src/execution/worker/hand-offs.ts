import { groupedBy } from "../../model/group-by.ts";
import type { TaskDefinition } from "../../model/pipeline.ts";
import { FLOW_JOB } from "../../model/runs/task-flow.ts";
import type { Delivery } from "../../platform/queue/queue.ts";
import type { Roster } from "../../platform/roster.ts";
import type { Claim, ClaimOutcome, LocalWorker } from "../../scheduler/index.ts";
import { KEEP_FOR, type Places } from "./places.ts";
import type { Turn } from "./turn.ts";

const BRIEF = 50;

interface Starter {
  mayTake(offer: Claim): boolean;
  /** Takes a place at once. */
  start(offer: Claim, places: Places, outcome: Promise<ClaimOutcome>): void;
}

/**
 * Which tasks this worker claims in the commit that offers them: the next task of a run whose last it has just
 * reported, and tasks that were brief last time. The rest go through BullMQ, which spreads real work over the machines.
 */
export class HandOffs implements LocalWorker {
  readonly id: string;
  /** By queue. */
  readonly places = new Map<string, Places>();
  readonly #turns: Roster<string, Turn>;
  readonly #starter: Starter;
  readonly #brief = new WeakSet<TaskDefinition>();
  /** By queue: when a brief task last began or ended here. If that was lately, places will soon be free. */
  readonly #briefAt = new Map<string, number>();

  constructor(id: string, turns: Roster<string, Turn>, starter: Starter) {
    this.id = id;
    this.#turns = turns;
    this.#starter = starter;
  }

  noteDuration(claim: Claim, milliseconds: number): void {
    if (milliseconds < BRIEF) this.#brief.add(claim.definition);
    else this.#brief.delete(claim.definition);
    this.#noteIfBrief(claim);
  }

  wanted(): Delivery[] {
    return [...this.places.values()].flatMap((places) => places.wanted());
  }

  choose(offers: Claim[], outcome: Promise<ClaimOutcome>): Claim[] {
    const reported = new Set(
      this.#turns
        .values()
        .filter((turn) => turn.reporting)
        .map((turn) => turn.delivery.runId),
    );
    const suits = (offer: Claim): boolean =>
      this.#starter.mayTake(offer) && (this.#isBrief(offer) || reported.delete(offer.run.id));
    const byQueue = groupedBy(offers, (offer) => offer.task.queue);
    return [...this.places].flatMap(([queue, places]) => {
      const chosen = places.choose(byQueue.get(queue) ?? [], suits);
      for (const offer of chosen) {
        this.#noteIfBrief(offer);
        this.#starter.start(offer, places, outcome);
      }
      return chosen;
    });
  }

  keep(offers: Claim[]): Claim[] {
    return [...groupedBy(offers, (offer) => offer.task.queue)].flatMap(([queue, its]) => {
      const places = this.places.get(queue);
      const soon =
        performance.now() - (this.#briefAt.get(queue) ?? -Infinity) < KEEP_FOR &&
        its.every((one) => this.#isBrief(one) && this.#starter.mayTake(one));
      if (soon && places?.keep(its.map(({ task }) => task))) return [];
      // Those that were kept came first.
      places?.sendKept();
      return its;
    });
  }

  /** From now on every offer goes to BullMQ. */
  close(): void {
    for (const places of this.places.values()) places.sendKept();
    this.places.clear();
  }

  #isBrief({ definition }: Claim): boolean {
    return definition.job.type === FLOW_JOB || this.#brief.has(definition);
  }

  #noteIfBrief(claim: Claim): void {
    if (this.#isBrief(claim)) this.#briefAt.set(claim.task.queue, performance.now());
  }
}
