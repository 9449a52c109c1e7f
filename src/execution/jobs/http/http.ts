import { HOUR, MINUTE } from "../../../model/clock.ts";
import { type JsonObject, stringifyJson } from "../../../model/json.ts";
import type { JobContext, JobOutcome, JobType } from "../../../definitions/job-type.ts";
import { giveUpAfter, sendOnce, TurnedAway } from "../remote/once.ts";
import { isTransient, type Reply, type Request, request } from "../../../platform/http-client.ts";
import { untilAnswered } from "../remote/tracking.ts";
import { expectCallback } from "./callbacks.ts";
import { credentialsOf, Endpoint, escapeForUrl, searchOf } from "./endpoint.ts";
import {
  describeRefusal,
  type Exchange,
  follow,
  handleFor,
  type HttpHandle,
  inFlight,
  stop,
  succeed,
} from "./follow.ts";
import {
  detailsOf,
  type HttpConnection,
  httpConnection,
  type HttpOptions,
  httpSchema,
  type HttpSettings,
} from "./settings.ts";

const LONGEST_REQUEST = HOUR;
const NOT_TAKEN = [408, 429, 503];
/** A gateway gave up on the server behind it, which may still be at work. */
const GATEWAY_GAVE_UP = [502, 504];

async function exchangeOf(context: JobContext<HttpSettings>): Promise<Exchange> {
  const options = typeof context.settings === "string" ? { url: context.settings } : context.settings;
  const connection = options.connection ? await context.connection(options.connection) : undefined;
  return { context, options, endpoint: new Endpoint(options, connection as HttpConnection | undefined) };
}

function contentOf({ json, form, body, callback }: HttpOptions, callbackUrl?: string): [string, string] | [] {
  if (form) return ["application/x-www-form-urlencoded", searchOf(form)];
  if (body !== undefined) return ["text/plain; charset=utf-8", body];
  const { as } = detailsOf(callback);
  const value = as ? { ...(json as JsonObject), [as]: callbackUrl } : json;
  return value === undefined ? [] : ["application/json", stringifyJson(value)];
}

async function firstRequest({ context, options }: Exchange): Promise<Request> {
  const callbackUrl = options.callback && (await expectCallback(context));
  const [type, body] = contentOf(options, callbackUrl);
  return {
    method: options.method?.toUpperCase() ?? (type || callbackUrl ? "POST" : "GET"),
    body,
    signal: context.signal,
    timeout: LONGEST_REQUEST,
    headers: {
      "idempotency-key": context.key,
      ...(type && { "content-type": type }),
      ...(callbackUrl && { "signalbox-callback-url": callbackUrl }),
    },
  };
}

/** Sends the request and no more, whatever its reply. */
export async function sendRequest(
  context: JobContext<HttpSettings>,
): Promise<{ exchange: Exchange; reply: Reply }> {
  const exchange = await exchangeOf(context);
  return {
    exchange,
    reply: await exchange.endpoint.send(exchange.endpoint.url, await firstRequest(exchange)),
  };
}

async function start(exchange: Exchange): Promise<JobOutcome<HttpHandle>> {
  const { context, options, endpoint } = exchange;
  const first = await firstRequest(exchange);
  const accepted = (reply: Reply): boolean =>
    reply.ok || !!options.accept?.includes(reply.status) || (reply.status === 303 && !!options.poll);
  async function send(): Promise<Reply> {
    const reply = await endpoint.send(endpoint.url, first);
    context.log(`${first.method} to ${endpoint.url.host}: ${reply.status}`);
    if (accepted(reply)) return reply;
    if (NOT_TAKEN.includes(reply.status)) throw new TurnedAway(describeRefusal(endpoint.url, reply));
    if (GATEWAY_GAVE_UP.includes(reply.status)) throw new Error(describeRefusal(endpoint.url, reply));
    return reply;
  }
  const startsJob = options.poll || options.callback;
  const onlyReads = ["GET", "HEAD"].includes(first.method!) && !startsJob;
  const reply = await (onlyReads ? send() : sendOnce(context, `the request to ${endpoint.url.host}`, send));
  if (!accepted(reply)) {
    const error = describeRefusal(endpoint.url, reply);
    return { state: "failed", error, permanent: !isTransient(reply.status) };
  }
  if (!startsJob) return succeed(exchange, reply);
  const handle = handleFor(exchange, reply);
  // A quick server calls back before it answers.
  return options.poll ? inFlight(exchange, handle) : follow(exchange, handle);
}

export const httpJob: JobType<HttpSettings, HttpHandle> = {
  name: "http",
  schema: httpSchema,
  literal: ["connection"],
  escape: { "": escapeForUrl, url: escapeForUrl, poll: escapeForUrl, cancel: escapeForUrl },
  connections: { http: httpConnection },
  adopts: true,
  start: async (context) =>
    start(await exchangeOf(context)).catch((error: unknown) => giveUpAfter(MINUTE, context, error)),
  check: (handle, context) => untilAnswered(exchangeOf(context).then((exchange) => follow(exchange, handle))),
  cancel: async (handle, context) => stop(await exchangeOf(context), handle),
  async probe(connection) {
    const url = new URL((connection as HttpConnection).url);
    const reply = await request(url, { method: "HEAD", headers: credentialsOf(connection) });
    const refused = reply.status === 401 || (reply.status >= 500 && reply.status !== 501);
    if (refused) throw new Error(describeRefusal(url, reply));
    return `${url.host} answers (${reply.status})`;
  },
};
