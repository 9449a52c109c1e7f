import { isUtf8 } from "node:buffer";
import { pipeline, type Readable, type Transform } from "node:stream";
import { createBrotliDecompress, createUnzip } from "node:zlib";
import type { Dispatcher } from "undici";
import { MINUTE } from "../model/clock.ts";
import { durationText } from "../model/text/duration.ts";
import { messageOf } from "../model/errors.ts";
import { LIMITS } from "../model/limits.ts";

export interface Request {
  method?: string;
  headers?: Record<string, string>;
  body?: string;
  signal?: AbortSignal;
  /** Milliseconds for the whole exchange; a minute by default. */
  timeout?: number;
}

export interface Reply {
  status: number;
  ok: boolean;
  header(name: string): string | undefined;
  text: string;
  /** The body was over the limit, and `text` holds only its last whole lines. */
  cut: boolean;
  /** The body is not text, so `text` does not hold it faithfully. */
  binary: boolean;
}

/** Above what a task may keep, since a platform's own replies repeat what we sent it. */
const REPLY_BYTES = 4 * LIMITS.outputBytes;

const UNPACKERS = new Map<string | undefined, () => Transform>([
  ["gzip", createUnzip],
  ["deflate", createUnzip],
  ["br", createBrotliDecompress],
]);

async function readTail(
  body: Readable,
  header: Reply["header"],
): Promise<Pick<Reply, "text" | "cut" | "binary">> {
  const unpack = UNPACKERS.get(header("content-encoding")?.toLowerCase());
  // A failure in the pipeline surfaces in the loop below.
  const stream = unpack ? pipeline(body, unpack(), () => {}) : body;
  const chunks: Buffer[] = [];
  let size = 0;
  let cut = false;
  for await (const chunk of stream as AsyncIterable<Buffer>) {
    chunks.push(chunk);
    for (size += chunk.length; size > REPLY_BYTES; cut = true) size -= chunks.shift()!.length;
  }
  const bytes = Buffer.concat(chunks);
  const charset = /charset="?(iso-8859-\d+|windows-125\d|utf-16\w*)/i.exec(header("content-type") ?? "")?.[1];
  const text = new TextDecoder(charset).decode(bytes);
  return { text: cut ? text.replace(/^.*/, "") : text, cut, binary: !charset && !cut && !isUtf8(bytes) };
}

let agents: Record<"reads" | "writes", Dispatcher> | undefined;

/** One request, sent once: no repeats and no redirects. `fetch` would cap the wait at five minutes. */
export async function request(url: URL, options: Request): Promise<Reply> {
  const { method = "GET", headers, body, signal, timeout = MINUTE } = options;
  const { Agent } = await import("undici");
  // A kept connection that the server has just closed looks like a lost reply, so a write gets a new one.
  agents ??= { reads: new Agent(), writes: new Agent({ pipelining: 0 }) };
  const late = new AbortController();
  const timer = setTimeout(() => late.abort(new Error(`no reply in ${durationText(timeout)}`)), timeout);
  try {
    const response = await agents[method === "GET" ? "reads" : "writes"].request({
      origin: url.origin,
      path: url.pathname + url.search,
      method,
      headers: {
        "user-agent": "signalbox",
        ...(url.username && {
          authorization: basicAuthorization(
            decodeURIComponent(url.username),
            decodeURIComponent(url.password),
          ),
        }),
        ...headers,
      },
      body,
      signal: signal ? AbortSignal.any([signal, late.signal]) : late.signal,
      headersTimeout: 0,
      bodyTimeout: 0,
    });
    const status = response.statusCode;
    const header = (name: string): string | undefined => [response.headers[name]].flat()[0];
    const empty = method === "HEAD" || [204, 304].includes(status) || header("content-length") === "0";
    const content = await readTail(response.body, empty ? () => undefined : header);
    return { status, ok: status >= 200 && status < 300, header, ...content };
  } catch (cause) {
    throw new Error(`${url.host} did not answer: ${messageOf(cause)}`, { cause });
  } finally {
    clearTimeout(timer);
  }
}

/** The platform is busy or broken, which says nothing about the request. */
export function isPassing(status: number): boolean {
  return status >= 500 || status === 429 || status === 408;
}

/** A path below a base address, which may have a path of its own. */
export function below(base: string, path: string): URL {
  return new URL(base.replace(/\/+$/, "") + path);
}

export function basicAuthorization(username: string, password = ""): string {
  return `Basic ${Buffer.from(`${username}:${password}`).toString("base64")}`;
}
