import { isUtf8 } from "node:buffer";
import { once } from "node:events";
import { pipeline, type Readable, type Transform } from "node:stream";
import { createBrotliDecompress, createUnzip } from "node:zlib";
import type { Dispatcher } from "undici";
import { MINUTE } from "../model/clock.ts";
import { durationText } from "../model/text/words.ts";
import { messageOf } from "../model/errors.ts";
import { LIMITS } from "../model/limits.ts";
import { createHttpPool, proxyTo, undici } from "./network/outbound.ts";
import { proxyRefusal } from "./network/tunnel.ts";

export interface Request {
  method?: string;
  headers?: Record<string, string>;
  body?: string | Uint8Array;
  signal?: AbortSignal;
  /** Milliseconds for the whole exchange; a minute by default. */
  timeout?: number;
  /** In place of the shared connections. */
  pool?: Dispatcher;
  /** Told of each interim (1xx) status, and of the final one before its body is read. */
  onStatus?: (status: number) => void;
}

export interface ReplyHead {
  status: number;
  ok: boolean;
  /** Its first value; for `set-cookie`, every value, one a line. */
  header(name: string): string | undefined;
}

export interface Reply extends ReplyHead {
  text: string;
  /** The body was over the limit, and `text` holds only its last whole lines. */
  cut: boolean;
  /** The body is not text, so `text` does not hold it faithfully. */
  binary: boolean;
}

/** More than a task's output may be, since a platform's replies repeat what we sent it. */
const REPLY_BYTES = 4 * LIMITS.outputBytes;

const UNPACKERS = new Map<string | undefined, () => Transform>([
  ["gzip", createUnzip],
  ["deflate", createUnzip],
  ["br", createBrotliDecompress],
]);

let shared: Record<"reads" | "writes", Dispatcher> | undefined;

/** Sent once: no repeats and no redirects. `fetch` would cap the wait at five minutes. */
async function send(
  url: URL,
  options: Request,
  signal: AbortSignal,
): Promise<[ReplyHead, AsyncIterable<Buffer>]> {
  const { method = "GET", headers, body, onStatus } = options;
  // A kept connection that the server has just closed looks like a lost reply, so a write gets a new one.
  shared ??= { reads: createHttpPool(), writes: createHttpPool({ pipelining: 0 }) };
  const pool = options.pool ?? shared[method === "GET" ? "reads" : "writes"];
  const login =
    (url.username || url.password) &&
    basicAuthorization(decodeURIComponent(url.username), decodeURIComponent(url.password));
  const response = await undici<(options: Dispatcher.RequestOptions) => Promise<Dispatcher.ResponseData>>(
    "api/api-request",
  ).call(pool, {
    origin: url.origin,
    path: url.pathname + url.search,
    method,
    headers: { "user-agent": "signalbox", ...(login && { authorization: login }), ...headers },
    body,
    signal,
    headersTimeout: 0,
    bodyTimeout: 0,
    onInfo: ({ statusCode }) => onStatus?.(statusCode),
  });
  const status = response.statusCode;
  const proxy = status === 407 && proxyTo(url);
  if (proxy) {
    await response.body.dump();
    throw proxyRefusal(proxy, url.host, status);
  }
  onStatus?.(status);
  const header = (name: string): string | undefined => {
    const values = [response.headers[name] ?? []].flat();
    return name === "set-cookie" && values.length > 0 ? values.join("\n") : values[0];
  };
  const empty = method === "HEAD" || [204, 304].includes(status) || header("content-length") === "0";
  const unpack = !empty && UNPACKERS.get(header("content-encoding")?.toLowerCase());
  // A failure in the pipeline surfaces where the stream is read.
  const stream: Readable = unpack ? pipeline(response.body, unpack(), () => {}) : response.body;
  return [{ status, ok: status >= 200 && status < 300, header }, stream];
}

export class NoReply extends Error {}

async function inTime<Result>(
  { signal, timeout = MINUTE }: Request,
  work: (signal: AbortSignal) => Promise<Result>,
): Promise<Result> {
  signal?.throwIfAborted();
  const stop = new AbortController();
  const abort = (): void => stop.abort(signal!.reason);
  signal?.addEventListener("abort", abort);
  const timer = setTimeout(() => stop.abort(new NoReply(`no reply in ${durationText(timeout)}`)), timeout);
  try {
    return await work(stop.signal);
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener("abort", abort);
  }
}

/** For job types: the reply as text. A long one is read to its end, and its last lines are kept. */
export function request(url: URL, options: Request): Promise<Reply> {
  return inTime(options, async (signal) => {
    const [head, stream] = await send(url, options, signal);
    const chunks: Buffer[] = [];
    let size = 0;
    let cut = false;
    for await (const chunk of stream) {
      chunks.push(chunk);
      for (size += chunk.length; size > REPLY_BYTES; cut = true) size -= chunks.shift()!.length;
    }
    const bytes = Buffer.concat(chunks);
    const charset = /charset="?(iso-8859-\d+|windows-125\d|utf-16\w*)/i.exec(
      head.header("content-type") ?? "",
    )?.[1];
    const text = new TextDecoder(charset).decode(bytes);
    return {
      ...head,
      text: cut ? text.replace(/^.*/, "") : text,
      cut,
      binary: !charset && !cut && !isUtf8(bytes),
    };
  }).catch((cause: unknown) => {
    throw new Error(`${url.host} did not answer: ${messageOf(cause)}`, { cause });
  });
}

export type BytesReply = ReplyHead & { body: Buffer };

/** The reply as it is. Reading stops once it is longer than `maxBytes`, which the caller sees by its length. */
export function requestBytes(
  url: URL | string,
  options: Request,
  maxBytes = REPLY_BYTES,
): Promise<BytesReply> {
  async function read(signal: AbortSignal): Promise<BytesReply> {
    const [head, stream] = await send(new URL(url), options, signal);
    const chunks: Buffer[] = [];
    let size = 0;
    for await (const chunk of stream) {
      chunks.push(chunk);
      if ((size += chunk.length) > maxBytes) break;
    }
    return { ...head, body: Buffer.concat(chunks, size) };
  }
  // undici heeds a signal only once it has connected.
  return inTime(options, (signal) =>
    Promise.race([read(signal), once(signal, "abort").then(() => Promise.reject(signal.reason))]),
  );
}

/** The platform is busy or broken, which says nothing about the request. */
export function isTransient(status: number): boolean {
  return status >= 500 || status === 429 || status === 408;
}

/** A path below a base address, which may have a path of its own. */
export function below(base: string, path: string): URL {
  return new URL(base.replace(/\/+$/, "") + path);
}

export function basicAuthorization(username: string, password = ""): string {
  return `Basic ${Buffer.from(`${username}:${password}`).toString("base64")}`;
}
