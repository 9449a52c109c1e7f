import { deliveryId } from "../../platform/queue/queue.ts";
import type { Roster } from "../../platform/roster.ts";
import { sqlOn, withClient } from "../../platform/storage/database.ts";
import type { Turn } from "./turn.ts";
import { renewLeases } from "../../scheduler/tables/tasks/leased.ts";
import type { Services } from "../../services.ts";

const BEAT_EVERY = 400;

/**
 * Renews a worker's leases in one statement, whose reply also tells of cancels, timeouts and lost leases. Call the
 * result when a turn begins: it then beats for as long as there are turns.
 */
export function heartbeat(
  { db, engine, log }: Services,
  worker: string,
  turns: Roster<string, Turn>,
): () => void {
  // A connection that has died silently must be given up well before the leases run out.
  const timeout = db.embedded ? 0 : engine.lease / 3;
  let timer: NodeJS.Timeout | undefined;

  async function beat(asked: Turn[]): Promise<void> {
    if (asked.length === 0) return;
    const runIds = asked.map((turn) => turn.delivery.runId);
    const rows = await withClient(db.leasePool, (client) =>
      renewLeases(sqlOn(client, timeout), worker, engine.lease, runIds),
    );
    const held = new Map(rows.map((row) => [deliveryId(row), row.stop]));
    for (const turn of asked) {
      const stop = held.get(deliveryId(turn.delivery));
      if (stop !== null && !turn.reporting) turn.stop(stop ?? "lost");
    }
  }

  return function keepBeating(): void {
    timer ??= setTimeout(() => {
      void beat(turns.values())
        .catch((err: unknown) => log.debug({ err }, "A heartbeat failed"))
        .finally(() => {
          timer = undefined;
          if (turns.size > 0) keepBeating();
        });
    }, BEAT_EVERY).unref();
  };
}
