import { randomUUID } from "node:crypto";
import type { Services } from "../../src/services.ts";

// A rerun's preview can outgrow a button's value, so the button carries only the id of a stored draft.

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
