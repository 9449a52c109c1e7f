// Tables: rerun_drafts, closed_forms, slack_messages_handled. What any replica must know of a person's request.
import { randomUUID } from "node:crypto";
import type { Services } from "../../src/services.ts";
import { DAY, later } from "../../src/model/clock.ts";

/** A rerun's preview can outgrow a button's value, so the button carries only the id of a stored draft. */
export async function saveDraft({ db, clock }: Services, userId: string, draft: object): Promise<string> {
  const id = randomUUID();
  await db.query("insert into rerun_drafts (id, user_id, draft, created_at) values ($1, $2, $3, $4)", [
    id,
    userId,
    JSON.stringify(draft),
    clock.now(),
  ]);
  return id;
}

/** Undefined if it has expired, or is someone else's. */
export async function readDraft<Draft>(
  { db }: Services,
  userId: string,
  id: string,
): Promise<{ draft: Draft; createdAt: Date } | undefined> {
  const [stored] = await db.query<{ draft: Draft; createdAt: Date }>(
    "select draft, created_at from rerun_drafts where id = $1 and user_id = $2",
    [id, userId],
  );
  return stored;
}

/** Slack reports a closed `cancellable` form to one replica, which need not be the one that is working on it. */
export async function noteClosed({ db, clock }: Services, requestId: string): Promise<void> {
  await db.query(
    `with pruned as (delete from closed_forms where closed_at < $3)
     insert into closed_forms values ($1, $2) on conflict do nothing`,
    [requestId, clock.now(), later(clock.now(), -DAY)],
  );
}

export async function wasClosed({ db }: Services, requestId: string): Promise<boolean> {
  return (await db.query("select from closed_forms where request_id = $1", [requestId])).length > 0;
}

/** True once for each message, on whichever replica. Slack redelivers an event for up to a day. */
export async function claimMessage({ db, clock }: Services, id: string): Promise<boolean> {
  const claimed = await db.query(
    "insert into slack_messages_handled (id, handled_at) values ($1, $2) on conflict do nothing returning id",
    [id, clock.now()],
  );
  return claimed.length > 0;
}

export async function pruneRequests({ db }: Services, before: Date): Promise<void> {
  await db.query(
    `with drafts as (delete from rerun_drafts where created_at < $1)
     delete from slack_messages_handled where handled_at < $1`,
    [before],
  );
}
