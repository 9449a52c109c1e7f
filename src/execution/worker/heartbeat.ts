import type { Logger } from "pino";
import { deliveryId } from "../../platform/queue/queue.ts";
import { type Database, sqlOn, withClient } from "../../platform/storage/database.ts";
import type { Turn } from "./turn.ts";
import { renewLeases } from "../../scheduler/tables/tasks/leased.ts";

const BEAT_EVERY = 400;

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
    const runIds = turns.map((turn) => turn.delivery.runId);
    // A connection that has died silently must be given up well before the leases run out.
    const timeout = this.#db.embedded ? 0 : this.#lease / 3;
    const rows = await withClient(this.#db.leasePool, (client) =>
      renewLeases(sqlOn(client, timeout), this.#worker, this.#lease, runIds),
    );
    const held = new Map(rows.map((row) => [deliveryId(row), row.stop]));
    for (const turn of turns) {
      const stop = held.get(deliveryId(turn.delivery));
      if (stop !== null && !turn.reporting) turn.stop(stop ?? "lost");
    }
  }
}
