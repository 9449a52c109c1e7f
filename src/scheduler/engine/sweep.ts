import type { Duty } from "../../model/duty.ts";
import type { Queue } from "../../platform/queue/queue.ts";
import type { Database } from "../../platform/storage/database.ts";
import { Engine } from "./engine.ts";
import { applyResult } from "../rules/attempts.ts";
import { countOverdue, lockExpiredLeases, oldestOffers } from "../tables/tasks/load.ts";
import type { Services } from "../../services.ts";

const SWEEP_EVERY = 1000;
// After an outage, live workers get this long to renew their leases before any is called lost.
const RENEWAL_GRACE = 1900;
// Unless Redis was emptied, only the oldest offers are sent again: a single lost one is soon among them.
const OLDEST_OFFERS = 100;
const OFFERS_IN_PAGE = 50_000;

async function expireLeases({ engine, project }: Services): Promise<void> {
  await Engine.transact(engine, async (batch) => {
    const { snapshot } = batch;
    for (const task of await batch.adoptTasks(await lockExpiredLeases(batch.tx))) {
      const adopts = project.jobTypes.get(snapshot.definitionOf(task).job.type)?.adopts ?? false;
      applyResult(snapshot, task, { kind: "lost", adopts });
    }
  });
}

async function offerAgain(db: Database, queue: Queue, name: string, offered: number): Promise<void> {
  const emptied = (await queue.size(name)) < offered / 2;
  queue.offer(await oldestOffers(db, name, emptied ? OFFERS_IN_PAGE : OLDEST_OFFERS));
}

/** Mends what a crash or an emptied Redis left behind: attempts whose worker is gone, and offers that nobody was given. */
export function sweepDuty(services: Services): Duty {
  const { db, queue } = services;
  let inTouchSince = Infinity;
  let lastAnswer = 0;
  return {
    name: "sweep",
    role: "scheduler",
    every: SWEEP_EVERY,
    async pass() {
      const rows = await countOverdue(db).catch((error: unknown) => {
        lastAnswer = 0;
        throw error;
      });
      const answered = performance.now();
      if (lastAnswer === 0 || answered - lastAnswer > 3 * SWEEP_EVERY) inTouchSince = answered;
      lastAnswer = answered;
      const expired = rows.some((row) => row.queue === null);
      if (expired && answered - inTouchSince >= RENEWAL_GRACE) await expireLeases(services);
      for (const row of rows) if (row.queue !== null) await offerAgain(db, queue, row.queue, row.count);
      return undefined;
    },
  };
}
