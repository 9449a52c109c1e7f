import type { Duty } from "../../model/duty.ts";
import type { Queue } from "../../platform/queue/queue.ts";
import type { TaskRef } from "../../model/task.ts";
import { type Database, isUnavailable } from "../../platform/storage/database.ts";
import { SetAside } from "../../platform/storage/isolate.ts";
import { touchLateLeases } from "../tables/tasks/leased.ts";
import { loadRelease } from "../tables/releases.ts";
import { Engine } from "./engine.ts";
import { applyResult } from "../rules/attempts.ts";
import { countOverdue, lockExpiredLeases, oldestOffers } from "../tables/tasks/load.ts";
import type { Services } from "../../services.ts";

const SWEEP_EVERY = 1000;
// A lease is lost only once its worker could have renewed it for this long, whatever Postgres refused before.
const RENEWAL_GRACE = 1900;
// After an outage, a worker may first have to wait out a connection that was never going to be made.
const RECONNECT_GRACE = 3900;
// Unless Redis was emptied, only the oldest offers are sent again: a single lost one is soon among them.
const OLDEST_OFFERS = 100;
const OFFERS_IN_PAGE = 50_000;

async function expireLeases({ engine, project }: Services, refs: TaskRef[], at: Date): Promise<void> {
  await Engine.transact(engine, async (batch) => {
    const { snapshot } = batch;
    for (const task of await batch.adoptTasks(await lockExpiredLeases(batch.tx, refs, at))) {
      const { type } = snapshot.definitionOf(task).job;
      const { release } = snapshot.runOf(task);
      const own = release === null ? [] : (await loadRelease(batch.tx, release))?.settings.jobTypes;
      const adopts = (own?.find(({ name }) => name === type) ?? project.jobTypes.get(type))?.adopts ?? false;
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
  const { db, queue, engine, log } = services;
  // Watching begins before a lease ends, so that the grace does not delay a takeover.
  const soon = Math.round(Math.min(2 * SWEEP_EVERY, engine.lease * 0.6));
  const setAside = new SetAside(log, "an expired lease");
  let renewableSince = new Map<string, number>();
  let inTouchSince = Infinity;
  let lastAnswer = -Infinity;

  async function sweep(): Promise<void> {
    // A pass that fails starts every count again.
    const before = renewableSince;
    renewableSince = new Map();
    const rows = await countOverdue(db, soon);
    const late = rows.some((row) => row.queue === null) ? await touchLateLeases(db, soon) : [];
    const answered = performance.now();
    if (answered - lastAnswer > 3 * SWEEP_EVERY) inTouchSince = answered;
    lastAnswer = answered;
    const keyOf = (lease: (typeof late)[number]): string =>
      `${lease.runId}/${lease.name} until ${+lease.leaseUntil}`;
    renewableSince = new Map(late.map(keyOf).map((key) => [key, before.get(key) ?? answered]));
    const lost = late.filter(
      (lease) =>
        lease.leaseUntil < lease.now && answered - renewableSince.get(keyOf(lease))! >= RENEWAL_GRACE,
    );
    if (lost.length > 0 && answered - inTouchSince >= RECONNECT_GRACE) {
      await setAside.run((takes) =>
        expireLeases(
          services,
          lost.filter((one) => takes(keyOf(one))),
          lost[0]!.now,
        ),
      );
    }
    for (const row of rows) if (row.queue !== null) await offerAgain(db, queue, row.queue, row.count);
  }

  return {
    name: "sweep",
    role: "scheduler",
    every: SWEEP_EVERY,
    async pass() {
      await sweep().catch((error: unknown) => {
        if (isUnavailable(error)) lastAnswer = -Infinity;
        throw error;
      });
      return undefined;
    },
  };
}
