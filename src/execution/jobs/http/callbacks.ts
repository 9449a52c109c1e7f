import { PermanentError, Refusal } from "../../../model/errors.ts";
import { type Json, parseJson, stringifyJson } from "../../../model/json.ts";
import type { Services } from "../../../services.ts";
import type { JobContext } from "../../../definitions/job-type.ts";
import { below } from "../../../platform/http-client.ts";
import { callbackBody, insertCallback, saveCallbackBody } from "../../tables/answers.ts";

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
  await insertCallback(context.sql, context.key, context.run.id, context.task);
  return below(env.SIGNALBOX_PUBLIC_URL, `${CALLBACK_PATH}/${token}`).href;
}

/** The newest body sent, if any. */
export async function readCallback(context: JobContext<unknown>): Promise<Json | undefined> {
  const [row] = await callbackBody(context.sql, context.key);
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
  const sealed = key && services.secretBox.seal(stringifyJson(body ?? null));
  if (!sealed || !(await saveCallbackBody(services.db, key, sealed, services.clock.now())))
    throw new Refusal("not_found", "No task expects a callback at this address.");
  await services.engine.nudge(callbackWakeKey(key));
}
