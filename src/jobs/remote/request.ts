import http from "node:http";
import https from "node:https";
import { MINUTE } from "../../model/clock.ts";
import { durationText } from "../../model/duration.ts";
import { messageOf } from "../../model/errors.ts";
import { LIMITS } from "../../model/limits.ts";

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
}

/** Above what a task may keep, since a platform's own replies repeat what we sent it. */
const REPLY_BYTES = 4 * LIMITS.outputBytes;

async function readTail(body: AsyncIterable<Buffer>): Promise<{ text: string; cut: boolean }> {
  const chunks: Buffer[] = [];
  let size = 0;
  let cut = false;
  for await (const chunk of body) {
    chunks.push(chunk);
    for (size += chunk.length; size > REPLY_BYTES; cut = true) size -= chunks.shift()!.length;
  }
  const text = new TextDecoder().decode(Buffer.concat(chunks));
  return { text: cut ? text.replace(/^.*/, "") : text, cut };
}

/** One request, sent once: no repeats and no redirects. `fetch` would cap the wait at five minutes. */
export async function request(url: URL, options: Request): Promise<Reply> {
  const { method = "GET", headers, body, signal, timeout = MINUTE } = options;
  const outgoing = (url.protocol === "https:" ? https : http).request(url, {
    method,
    headers: { "user-agent": "signalbox", ...headers },
    signal,
    // A kept connection that the server has just closed looks like a lost reply, so a write gets a new one.
    agent: method === "GET" ? undefined : false,
  });
  const timer = setTimeout(
    () => outgoing.destroy(new Error(`no reply in ${durationText(timeout)}`)),
    timeout,
  );
  try {
    const response = await new Promise<http.IncomingMessage>((resolve, reject) => {
      outgoing.on("response", resolve).on("error", reject).end(body);
    });
    const status = response.statusCode!;
    return {
      status,
      ok: status >= 200 && status < 300,
      header: (name) => response.headersDistinct[name]?.[0],
      ...(await readTail(response)),
    };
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
