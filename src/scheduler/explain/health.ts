// Why work cannot move, whichever run it belongs to.
import { messageOf } from "../../model/errors.ts";
import { closedLimits } from "../rules/limit-keys.ts";
import { plural } from "../../model/text/words.ts";
import { isUnavailable, type Sql } from "../../platform/storage/database.ts";
import type { Services } from "../../services.ts";
import { ENGINE_LOCK } from "../engine/locks.ts";
import { holdersOfLock, tryWrite, writeBlockers } from "../tables/health.ts";
import { offeredKinds, queuesWithOffers } from "../tables/tasks/offered.ts";
import { nextDue } from "../tables/timetables.ts";
import { isServed } from "../tables/workers.ts";
import { definedName } from "../../model/runs/items.ts";

/** A large transition can take a few seconds, and is no sign of trouble. */
const LOCK_STUCK_SECONDS = 6;

async function whyNoWrite(sql: Sql, error: unknown): Promise<string> {
  const cause = isUnavailable(error) ? (error as Error).cause : error;
  const { code } = cause as { code?: string };
  if (code === "25006") return "Postgres is read-only.";
  const waited = code === "55P03" || code === "57014";
  const [blocker] = waited ? await writeBlockers(sql).catch(() => []) : [];
  if (!blocker) return `Postgres takes no write: ${messageOf(cause)}.`;
  return blocker.table === null
    ? "Postgres is waiting for a synchronous standby to confirm its commits."
    : `The table ${blocker.table} is locked by Postgres ${blocker.session}.`;
}

/** Tries what every change of state needs, a write and the engine's lock, and says what is wrong if anything is. */
export async function databaseProblem(sql: Sql): Promise<string | undefined> {
  try {
    await tryWrite(sql);
    const [holder] = await holdersOfLock(sql, ENGINE_LOCK);
    if (!holder || (holder.seconds ?? Infinity) < LOCK_STUCK_SECONDS) return undefined;
    const time = holder.seconds === null ? "" : ` for ${Math.round(holder.seconds)} s`;
    return `The scheduler's lock has been held${time} by Postgres ${holder.session}.`;
  } catch (error) {
    return whyNoWrite(sql, error);
  }
}

/** Work that is ready, and that no pause or limit holds. */
export interface ReadyWork {
  subject: string;
  /** Changes when the work moves. */
  mark: string;
  /** Why it would not, if it does not. Undefined while it only waits for a busy worker. */
  cause: string | undefined;
  /** The cause holds even if the mark changes, as it does when someone cancels a run. */
  certain: boolean;
}

async function unpausedOffers({ db, engine, clock }: Services, queue: string): Promise<number> {
  const catalog = await engine.catalog();
  const unpaused = (await offeredKinds(db, queue)).filter(({ pipeline, partition, name }) => {
    const task = catalog.pipelines.get(pipeline)?.tasks.find((one) => one.name === definedName(name));
    return closedLimits(catalog, { pipeline, partition }, clock.now(), task).length === 0;
  });
  return unpaused.reduce((sum, { count }) => sum + count, 0);
}

export async function readyWork(services: Services): Promise<ReadyWork[]> {
  const { db, queue, clock } = services;
  const found: ReadyWork[] = [];
  const queues = await queuesWithOffers(db);
  const redis = queues.length > 0 ? await queue.probe().then(() => undefined, messageOf) : undefined;
  for (const { queue: name, count, oldest, busy } of queues) {
    const known = redis ?? ((await isServed(db, name)) ? undefined : "No worker serves that queue.");
    const ready = known || !busy ? await unpausedOffers(services, name) : count;
    if (ready === 0) continue;
    const why =
      known ??
      (busy
        ? undefined
        : "Its workers are idle but take none: they may be cut off from Redis, or lack what the tasks need.");
    const cause = why && `The queue "${name}" has ${plural(ready, "task")} ready. ${why}`;
    found.push({ subject: `queue ${name}`, mark: oldest.toISOString(), cause, certain: known !== undefined });
  }
  const due = await nextDue(db);
  if (due && due < clock.now()) {
    const cause =
      "A slot, retry or timeout is overdue. No process has the scheduler role, or its log names a row that it cannot handle.";
    found.push({ subject: "scheduler", mark: due.toISOString(), cause, certain: false });
  }
  return found;
}
