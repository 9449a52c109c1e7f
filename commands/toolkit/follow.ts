import { keyOfThread } from "../../src/platform/tables/outbox/messages.ts";
import type { Services } from "../../src/services.ts";
import type { Transaction } from "../../src/platform/storage/database.ts";
import { progressReader } from "../../src/interfaces/slack/progress/progress-reader.ts";

export interface Following {
  /** Runs followed under one key share one message. */
  key: string;
  runIds: number[];
  channel: string;
  threadTs?: string | undefined;
  /** Who asked. They get the message themselves if Signalbox cannot post in the channel. */
  userId?: string;
  title?: string | undefined;
  /** Small print, such as the reason given. */
  note?: string | undefined;
}

/** The outbox key of a progress message, for replies in its thread. */
export function progressKey(key: string): string {
  return `progress:${key}`;
}

/** For a change to a progress message that no change to its runs announces. */
export async function redraw({ db, queue }: Pick<Services, "db" | "queue">, key: string): Promise<void> {
  await db.query("update progress_messages set changed = changed + 1 where key = $1", [key]);
  queue.wake(progressReader.name);
}

/** Starts a progress message, or adds runs to one. The runs must be `watched`. */
export async function follow(
  services: Pick<Services, "clock" | "queue">,
  tx: Transaction,
  { key, runIds, channel, threadTs, userId, title, note }: Following,
): Promise<void> {
  const threadOf = await keyOfThread(tx, channel, threadTs, services.clock.now());
  await tx.query(
    `with followed as (
       insert into progress_messages (key, channel, user_id, title, created_at, note, thread_of)
       values ($1, $2, $3, $4, $5, $7, $8)
       on conflict (key) do update set changed = progress_messages.changed + 1, ended = false
     )
     insert into progress_runs (key, run_id, generation)
     select $1, id, coalesce((select generation + (stopping is not distinct from 'rerun')::int from runs where runs.id = given.id), 1)
     from unnest($6::bigint[]) with ordinality as given (id, position)
     order by position
     on conflict do nothing`,
    [
      key,
      channel,
      userId ?? null,
      title ?? null,
      services.clock.now(),
      runIds,
      note || null,
      threadOf ?? null,
    ],
  );
  tx.afterCommit(() => services.queue.wake(progressReader.name));
}
