import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import { migrations } from "../../migrations/index.ts";
import { MINUTE } from "../model/clock.ts";
import type { Database } from "../platform/storage/database.ts";
import { appliedMigrations } from "../platform/storage/migrate.ts";
import { otherUsers } from "./tables/workers.ts";

const LOOK_EVERY = 500;
const WAITING =
  "The database has to be migrated, and an older Signalbox still uses it. This process waits until all of those have exited: send them SIGTERM";

/** An older process cannot work on a migrated database, so the results of its tasks in hand would be lost. */
export async function outwaitOlderProcesses(db: Database, log: Logger): Promise<void> {
  if (db.embedded) return;
  let saidAt = -Infinity;
  // Asked each time, since another new process may have migrated, and its workers are not to be waited for.
  while (await isBehind(db)) {
    const older = await otherUsers(db);
    if (older.length === 0) return;
    if (performance.now() - saidAt > MINUTE) {
      log.warn({ older }, WAITING);
      saidAt = performance.now();
    }
    await sleep(LOOK_EVERY);
  }
}

async function isBehind(db: Database): Promise<boolean> {
  const { length } = await appliedMigrations(db);
  return length > 0 && length < Object.keys(migrations).length;
}
