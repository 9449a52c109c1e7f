import type { Logger } from "pino";
import type { Task } from "../../model/task.ts";
import { deliveryId } from "../../platform/queue/queue.ts";
import { type Database, sqlOn, withClient } from "../../platform/storage/database.ts";
import type { Turn } from "./turn.ts";

const BEAT_EVERY = 400;

// Rows that a transition has locked are passed over and renewed at the next beat, so the two can never deadlock.
const BEAT = `
  with renewed as (
    update tasks set lease_until = clock_timestamp() + $2 * interval '1 ms'
    where (run_id, name) in (
      select run_id, name from tasks where worker = $1 and run_id = any($3)
        and lease_until < clock_timestamp() + $2 * interval '0.8 ms' for update skip locked))
  select run_id, name, turn, stop from tasks where worker = $1`;

/** Renews a worker's leases in one statement, which also brings back cancels, timeouts and lost leases. */
export class Heartbeat {
  readonly #db: Database;
  readonly #worker: string;
  readonly #lease: number;
  readonly #turns: ReadonlySet<Turn>;
  readonly #log: Logger;
  #timer: NodeJS.Timeout | undefined;

  constructor(db: Database, worker: string, lease: number, turns: ReadonlySet<Turn>, log: Logger) {
    this.#db = db;
    this.#worker = worker;
    this.#lease = lease;
    this.#turns = turns;
    this.#log = log;
  }

  /** Beats for as long as there are turns. */
  keepBeating(): void {
    if (this.#timer) return;
    this.#timer = setTimeout(() => {
      void this.#beat()
        .catch((err: unknown) => this.#log.debug({ err }, "A heartbeat failed"))
        .finally(() => {
          this.#timer = undefined;
          if (this.#turns.size > 0) this.keepBeating();
        });
    }, BEAT_EVERY).unref();
  }

  async #beat(): Promise<void> {
    const turns = [...this.#turns];
    if (turns.length === 0) return;
    const values = [this.#worker, this.#lease, turns.map((turn) => turn.delivery.runId)];
    // A connection that has died silently must be given up well before the leases run out.
    const timeout = this.#db.embedded ? 0 : this.#lease / 3;
    const rows = await withClient(this.#db.leasePool, (client) =>
      sqlOn(client, timeout).search<Pick<Task, "runId" | "name" | "turn" | "stop">>(BEAT, values),
    );
    const held = new Map(rows.map((row) => [deliveryId(row), row.stop]));
    for (const turn of turns) {
      const stop = held.get(deliveryId(turn.delivery));
      if (stop !== null && !turn.reporting) turn.stop(stop ?? "lost");
    }
  }
}
