import { DAY, later } from "../../src/model/clock.ts";
import { Refusal } from "../../src/model/errors.ts";
import type { Services } from "../../src/services.ts";
import type { Context } from "./feature.ts";

// Slack tells one replica that a form was closed, which need not be the one that is working on it.

/** Only forms that are `cancellable` report this. */
export async function noteClosed({ db, clock }: Services, requestId: string): Promise<void> {
  await db.query(
    `with pruned as (delete from closed_forms where closed_at < $3)
     insert into closed_forms values ($1, $2) on conflict do nothing`,
    [requestId, clock.now(), later(clock.now(), -DAY)],
  );
}

/** The form is gone, so the message is a reply. */
export class FormClosed extends Refusal {}

/** Call it after the slow part of a submission, and before the change. */
export async function refuseIfClosed({ services, requestId }: Context, outcome: string): Promise<void> {
  const closed = await services.db.query("select from closed_forms where request_id = $1", [requestId]);
  if (closed.length > 0) throw new FormClosed("conflict", `You closed the form, so ${outcome}.`);
}
