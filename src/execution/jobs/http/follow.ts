import { HOUR } from "../../../model/clock.ts";
import { PermanentError } from "../../../model/errors.ts";
import type { Json } from "../../../model/json.ts";
import { LIMITS } from "../../../model/limits.ts";
import { asText } from "../../../definitions/connections.ts";

import { exactJson } from "../exact-json.ts";
import type { JobContext, JobOutcome, StopOutcome } from "../../../definitions/job-type.ts";
import { stopUnstoppable } from "../remote/once.ts";
import { isPassing, type Reply } from "../../../platform/http-client.ts";
import { nextCheck } from "../remote/tracking.ts";
import { callbackWakeKey, readCallback } from "./callbacks.ts";
import { type Endpoint, escapeForUrl } from "./endpoint.ts";
import { detailsOf, type HttpOptions } from "./settings.ts";
import { causeIn, fieldOf, verdictOn } from "./status.ts";

/** Addresses. */
export type HttpHandle = { poll?: string; cancel?: string };

/** One attempt's request and what follows it. */
export interface Exchange {
  context: JobContext<unknown>;
  options: HttpOptions;
  endpoint: Endpoint;
}

function bodyOf(reply: Reply): Json {
  const json = exactJson<Json>(reply.text);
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

/** The first release sealed an address that held a secret inside the handle itself. */
function reveal({ services }: JobContext<unknown>, stored: string): URL {
  return new URL(URL.canParse(stored) ? stored : services.secretBox.open(stored));
}

export function inFlight(
  { context, options, endpoint }: Exchange,
  handle: HttpHandle,
  news = "",
): JobOutcome<HttpHandle> {
  const polling = detailsOf(options.poll).every ?? nextCheck(context);
  return {
    state: "running",
    handle,
    checkIn: options.poll ? polling : HOUR,
    wakeOn: options.callback && callbackWakeKey(context.key),
    detail: `${options.poll ? "the job at" : "a callback from"} ${endpoint.url.host}${news && ` (${news})`}`,
  };
}

async function poll(exchange: Exchange, handle: HttpHandle, url: URL): Promise<JobOutcome<HttpHandle>> {
  const reply = await exchange.endpoint.send(url, {});
  // Credentials can be mended while the job goes on.
  if (isPassing(reply.status) || [401, 403].includes(reply.status))
    throw new Error(describeRefusal(url, reply));
  if (!reply.ok) return { state: "failed", error: describeRefusal(url, reply), permanent: true };
  const verdict = verdictOn(bodyOf(reply), detailsOf(exchange.options.poll));
  if (verdict.state === "open") return inFlight(exchange, handle, verdict.status);
  return verdict.state === "failed" ? verdict : succeed(exchange, reply);
}

/** With polling as well, a callback only brings the next poll forward. */
export async function follow(exchange: Exchange, handle: HttpHandle): Promise<JobOutcome<HttpHandle>> {
  const { context, options } = exchange;
  if (handle.poll) return poll(exchange, handle, reveal(context, handle.poll));
  const body = await readCallback(context);
  if (body === undefined) return inFlight(exchange, handle);
  const verdict = verdictOn(body, detailsOf(options.callback));
  if (verdict.state === "open") return inFlight(exchange, handle, verdict.status);
  return verdict.state === "failed"
    ? verdict
    : { state: "succeeded", output: options.output === false ? null : body };
}

export async function stop(exchange: Exchange, handle: HttpHandle | undefined): Promise<StopOutcome> {
  const { context, options, endpoint } = exchange;
  if (!handle) return stopUnstoppable(context);
  if (!handle.cancel) return "abandoned";
  const url = reveal(context, handle.cancel);
  const reply = await endpoint.send(url, { method: options.cancel?.method?.toUpperCase() ?? "DELETE" });
  if (isPassing(reply.status)) throw new Error(describeRefusal(url, reply));
  if ([401, 403].includes(reply.status)) throw new PermanentError(describeRefusal(url, reply));
  if (reply.ok && (reply.status !== 202 || !handle.poll)) return "stopped";
  // A refusal may mean that the job has just ended, or that this is not how it is stopped. Only its status can tell.
  if ((await follow(exchange, handle)).state !== "running") return "stopped";
  if (reply.ok) return "stopping";
  throw new PermanentError(describeRefusal(url, reply));
}
