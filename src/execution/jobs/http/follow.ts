import { HOUR } from "../../../model/clock.ts";
import { PermanentError } from "../../../model/errors.ts";
import { type Json, tryParseJson } from "../../../model/json.ts";
import { LIMITS } from "../../../model/limits.ts";
import { asText } from "../../../definitions/connections.ts";
import type { JobContext, JobOutcome, StopOutcome } from "../../../definitions/job-type.ts";
import { stopUnstoppable } from "../remote/once.ts";
import { isTransient, type Reply } from "../../../platform/http-client.ts";
import { nextCheck } from "../remote/tracking.ts";
import { callbackWakeKey, readCallback } from "./callbacks.ts";
import { type Endpoint, escapeForUrl } from "./endpoint.ts";
import { detailsOf, type HttpOptions, type StatusRule } from "./settings.ts";

/** The URLs at which the job is polled and cancelled. */
export type HttpHandle = { poll?: string; cancel?: string };
type Outcome = JobOutcome<HttpHandle>;

/** One attempt's request and what follows it. */
export interface Exchange {
  context: JobContext<unknown>;
  options: HttpOptions;
  endpoint: Endpoint;
}

const SUCCESS = ["succeeded", "success", "successful", "completed", "complete", "done", "finished"];
const FAILURE = ["failed", "failure", "error", "errored", "cancelled", "canceled", "killed", "aborted"];
const UNDER_WAY = /queued|pending|waiting|accepted|submitted|scheduled|start|running|progress|processing/i;

function fieldOf(body: Json | undefined, path: string): Json | undefined {
  let value = body;
  for (const name of path.split(".")) {
    const holds = typeof value === "object" && value !== null && Object.hasOwn(value, name);
    value = holds ? (value as Record<string, Json>)[name] : undefined;
  }
  return value;
}

/** The server's own words for what went wrong, where it uses one of the usual fields. */
function causeIn(body: Json | undefined, field?: string): string | undefined {
  const fields = field ? [field] : ["error.message", "error", "message", "detail"];
  const cause = fields.map((name) => fieldOf(body, name)).find(Boolean);
  return cause ? asText(cause) : undefined;
}

export function bodyOf(reply: Reply): Json {
  const json = tryParseJson<Json>(reply.text);
  return json === undefined ? reply.text || null : json;
}

/** Names the host alone, since a path or a query may be a secret. */
export function describeRefusal(url: URL, reply: Reply): string {
  const body = bodyOf(reply);
  const isPage = reply.header("content-type")?.includes("html");
  const location = reply.header("location");
  const moved = reply.status < 400 && location && `it redirects to ${location}`;
  const cause = moved || (causeIn(body) ?? (isPage ? "" : asText(body)));
  return `${url.host} answered ${reply.status}${cause && `: ${cause}`}`;
}

export function succeed({ options }: Exchange, reply: Reply): JobOutcome<never> {
  if (options.output === false) return { state: "succeeded" };
  const tooLarge = reply.cut || Buffer.byteLength(reply.text) > LIMITS.outputBytes;
  if (!tooLarge && !reply.binary) return { state: "succeeded", output: bodyOf(reply) };
  const problem = tooLarge ? `over ${LIMITS.outputBytes} bytes` : "not text";
  const error = `The request succeeded, but its reply is ${problem}. Set "output: false".`;
  return { state: "failed", error, permanent: true };
}

function fillFrom(reply: Reply, address: string): string {
  const body = bodyOf(reply);
  return address.replace(/\{([\w.-]+)\}/g, (whole, path: string) => {
    const value = fieldOf(body, path);
    if (value === undefined || value === null) {
      throw new PermanentError(`The job was started, but cannot be followed: the reply has no "${path}".`);
    }
    return whole === address ? asText(value) : escapeForUrl(asText(value));
  });
}

export function handleFor({ options, endpoint }: Exchange, reply: Reply): HttpHandle {
  const { poll, cancel } = options;
  const location = reply.header("location");
  const pollAddress = detailsOf(poll).url;
  const addressOf = (given: string | undefined): string => {
    if (given) return endpoint.resolve(fillFrom(reply, given)).href;
    if (location) return new URL(location, endpoint.url).href;
    throw new PermanentError(
      "The job was started, but cannot be followed: give a url, as the reply has no Location.",
    );
  };
  return {
    ...(poll && { poll: addressOf(pollAddress) }),
    ...(cancel && { cancel: addressOf(cancel.url ?? pollAddress) }),
  };
}

/** In handles stored by older versions, a URL that holds a secret is encrypted. */
function reveal({ services }: JobContext<unknown>, stored: string): URL {
  return new URL(URL.canParse(stored) ? stored : services.secretBox.open(stored));
}

export function inFlight({ context, options, endpoint }: Exchange, handle: HttpHandle, news = ""): Outcome {
  const polling = detailsOf(options.poll).every ?? nextCheck(context);
  return {
    state: "running",
    handle,
    checkIn: options.poll ? polling : HOUR,
    wakeOn: options.callback && callbackWakeKey(context.key),
    detail: `${options.poll ? "the job at" : "a callback from"} ${endpoint.url.host}${news && ` (${news})`}`,
  };
}

/** What a reply or a callback says of the job. */
export function statusIn(
  body: Json,
  { field = "status", success = SUCCESS, failure = FAILURE, error }: StatusRule,
): { is: "succeeded" } | { is: "failed" | "running"; said: string } {
  const value = fieldOf(body, field);
  if (value === undefined) return { is: "running", said: `the reply has no "${field}"` };
  const status = asText(value);
  const isOneOf = (words: typeof success): boolean =>
    [words].flat().some((word) => String(word).toLowerCase() === status.toLowerCase());
  if (isOneOf(success)) return { is: "succeeded" };
  if (!isOneOf(failure)) return { is: "running", said: `${field} is ${status}` };
  return { is: "failed", said: causeIn(body, error) ?? `The job ended with ${field} ${status}` };
}

function unlessSucceeded(
  exchange: Exchange,
  handle: HttpHandle,
  body: Json,
  rule: StatusRule,
): Outcome | undefined {
  const status = statusIn(body, rule);
  if (status.is === "succeeded") return undefined;
  return status.is === "failed"
    ? { state: "failed", error: status.said }
    : inFlight(exchange, handle, status.said);
}

/** A 303 sends a poll on to the job's result, which need have no status. It may also lead to a sign-in page, or to another status. */
function isResult(reply: Reply, rule: StatusRule): boolean {
  if (reply.status === 202 || reply.header("content-type")?.includes("html")) return false;
  const body = bodyOf(reply);
  const status = fieldOf(body, rule.field ?? "status");
  if (status === undefined) return true;
  return (
    rule.success === undefined && statusIn(body, rule).is !== "failed" && !UNDER_WAY.test(asText(status))
  );
}

async function poll(exchange: Exchange, handle: HttpHandle, url: URL): Promise<Outcome> {
  const reply = await exchange.endpoint.send(url, {});
  // Refused credentials do not fail the task: they can be fixed while the job goes on.
  if (isTransient(reply.status) || [401, 403].includes(reply.status))
    throw new Error(describeRefusal(url, reply));
  if (!reply.ok) return { state: "failed", error: describeRefusal(url, reply), permanent: true };
  const rule = detailsOf(exchange.options.poll);
  if (reply.seeOther && isResult(reply, rule)) return succeed(exchange, reply);
  return unlessSucceeded(exchange, handle, bodyOf(reply), rule) ?? succeed(exchange, reply);
}

/** With polling as well, a callback only brings the next poll forward. */
export async function follow(exchange: Exchange, handle: HttpHandle): Promise<Outcome> {
  const { context, options } = exchange;
  if (handle.poll) return poll(exchange, handle, reveal(context, handle.poll));
  const body = await readCallback(context);
  if (body === undefined) return inFlight(exchange, handle);
  const success: Outcome = { state: "succeeded", output: options.output === false ? null : body };
  return unlessSucceeded(exchange, handle, body, detailsOf(options.callback)) ?? success;
}

export async function stop(exchange: Exchange, handle: HttpHandle | undefined): Promise<StopOutcome> {
  const { context, options, endpoint } = exchange;
  if (!handle) return stopUnstoppable(context);
  if (!handle.cancel) return "abandoned";
  const url = reveal(context, handle.cancel);
  const reply = await endpoint.send(url, { method: options.cancel?.method?.toUpperCase() ?? "DELETE" });
  if (isTransient(reply.status)) throw new Error(describeRefusal(url, reply));
  if ([401, 403].includes(reply.status)) throw new PermanentError(describeRefusal(url, reply));
  if (reply.ok && (reply.status !== 202 || !handle.poll)) return "stopped";
  // A refusal may mean that the job has just ended, or that this is not how it is stopped. Only its status can tell.
  if ((await follow(exchange, handle)).state !== "running") return "stopped";
  if (reply.ok) return "stopping";
  throw new PermanentError(describeRefusal(url, reply));
}
