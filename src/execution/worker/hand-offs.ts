import { groupedBy } from "../../model/group-by.ts";
import type { TaskDefinition } from "../../model/pipeline.ts";
import { FLOW_JOB } from "../../model/runs/task-flow.ts";
import type { Delivery } from "../../platform/queue/queue.ts";
import type { Claim, ClaimOutcome, LocalWorker } from "../../scheduler/index.ts";
import { KEEP_FOR, type Places } from "./places.ts";
import type { Turn } from "./turn.ts";

interface Starter {
  mayTake(offer: Claim): boolean;
  /** Takes a place at once, and settles when the turn is over. */
  start(offer: Claim, places: Places, outcome: Promise<ClaimOutcome>): Promise<unknown>;
}

/**
 * Which tasks this worker claims in the commit that offers them: the next task of a run whose last it has just
 * reported, and tasks that were brief last time. The rest go through BullMQ, which spreads real work over the machines.
 */
export class HandOffs implements LocalWorker {
  readonly id: string;
  /** By queue. */
  readonly places = new Map<string, Places>();
  readonly #turns: ReadonlySet<Turn>;
  readonly #starter: Starter;
  readonly #brief = new WeakSet<TaskDefinition>();
  /** By queue: the brief tasks under way, whose places will soon be free. */
  readonly #underWay = new Map<string, number>();

  constructor(id: string, turns: ReadonlySet<Turn>, starter: Starter) {
    this.id = id;
    this.#turns = turns;
    this.#starter = starter;
  }

  noteDuration(definition: TaskDefinition, milliseconds: number): void {
    if (milliseconds < KEEP_FOR) this.#brief.add(definition);
    else this.#brief.delete(definition);
  }

  wanted(): Delivery[] {
    return [...this.places.values()].flatMap((places) => places.wanted());
  }

  choose(offers: Claim[], outcome: Promise<ClaimOutcome>): Claim[] {
    const reported = new Set(
      [...this.#turns].filter((turn) => turn.reporting).map((turn) => turn.delivery.runId),
    );
    const suits = (offer: Claim): boolean =>
      this.#starter.mayTake(offer) && (this.#isBrief(offer) || reported.delete(offer.run.id));
    const byQueue = groupedBy(offers, (offer) => offer.task.queue);
    return [...this.places].flatMap(([queue, places]) => {
      const chosen = places.choose(byQueue.get(queue) ?? [], suits);
      for (const offer of chosen) {
        const count = Number(this.#isBrief(offer));
        this.#count(queue, count);
        void this.#starter.start(offer, places, outcome).then(() => this.#count(queue, -count));
      }
      return chosen;
    });
  }

  keep(offers: Claim[]): Claim[] {
    return [...groupedBy(offers, (offer) => offer.task.queue)].flatMap(([queue, its]) => {
      const places = this.places.get(queue);
      const soon =
        this.#underWay.get(queue) && its.every((one) => this.#isBrief(one) && this.#starter.mayTake(one));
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

  #count(queue: string, change: number): void {
    this.#underWay.set(queue, (this.#underWay.get(queue) ?? 0) + change);
  }
}
