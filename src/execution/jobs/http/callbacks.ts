import { PermanentError, Refusal } from "../../../model/errors.ts";
import { type Json, parseJson, stringifyJson } from "../../../model/json.ts";
import type { Services } from "../../../services.ts";
import type { JobContext } from "../../../definitions/job-type.ts";
import { below } from "../../../platform/http-client.ts";

export const CALLBACK_PATH = "/v1/callbacks";

export function callbackWakeKey(key: string): string {
  return `callback:${key}`;
}

/** Makes the address for this attempt's callback. Its token is sealed by the secret key, so it cannot be forged. */
export async function expectCallback(context: JobContext<unknown>): Promise<string> {
  const { env, secretBox } = context.services;
  if (!env.SIGNALBOX_PUBLIC_URL) {
    throw new PermanentError(
      "A callback needs SIGNALBOX_PUBLIC_URL: the address at which others reach Signalbox.",
    );
  }
  const token = Buffer.from(secretBox.seal(callbackWakeKey(context.key)), "base64").toString("base64url");
  context.secrets.hide(token);
  await context.sql.query(
    "insert into callbacks (key, run_id, task) values ($1, $2, $3) on conflict do nothing",
    [context.key, context.run.id, context.task],
  );
  return below(env.SIGNALBOX_PUBLIC_URL, `${CALLBACK_PATH}/${token}`).href;
}

/** The newest body sent, if any. */
export async function readCallback(context: JobContext<unknown>): Promise<Json | undefined> {
  const [row] = await context.sql.query<{ sealedBody: string | null }>(
    "select sealed_body from callbacks where key = $1",
    [context.key],
  );
  return row?.sealedBody ? parseJson(context.services.secretBox.open(row.sealedBody)) : undefined;
}

function keyIn(services: Services, token: string): string | undefined {
  try {
    return /^callback:(.+)$/.exec(services.secretBox.open(token))?.[1];
  } catch {
    return undefined;
  }
}

/** The body is sealed because only the worker knows which of the task's secrets it may repeat. */
export async function receiveCallback(services: Services, token: string, body: unknown): Promise<void> {
  const key = keyIn(services, token);
  const stored =
    key &&
    (await services.db.query(
      "update callbacks set sealed_body = $2, received_at = $3 where key = $1 returning key",
      [key, services.secretBox.seal(stringifyJson(body ?? null)), services.clock.now()],
    ));
  if (!key || !stored?.length) throw new Refusal("not_found", "No task expects a callback at this address.");
  await services.engine.nudge(callbackWakeKey(key));
}
