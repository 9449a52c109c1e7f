import type { Agent } from "undici";
import { MINUTE } from "../../model/clock.ts";
import { messageOf } from "../../model/errors.ts";
import { LIMITS } from "../../model/limits.ts";

export interface Request {
  method?: string;
  headers?: Record<string, string>;
  body?: string;
  /** Without one the request is given a minute. */
  signal?: AbortSignal;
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

let agents: Promise<{ reading: Agent; writing: Agent }> | undefined;

async function createAgents(): Promise<{ reading: Agent; writing: Agent }> {
  const { Agent } = await import("undici");
  const patient = { headersTimeout: 0, bodyTimeout: 0 };
  // A kept connection that the server has just closed looks like a lost reply, so writes get a new one.
  return { reading: new Agent(patient), writing: new Agent({ ...patient, pipelining: 0 }) };
}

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

/** One request, sent once: no repeats and no redirects. */
export async function request(url: URL, { method = "GET", headers, body, signal }: Request): Promise<Reply> {
  const { reading, writing } = await (agents ??= createAgents());
  try {
    const response = await (method === "GET" ? reading : writing).request({
      origin: url.origin,
      path: url.pathname + url.search,
      method,
      headers: { "user-agent": "signalbox", ...headers },
      body,
      signal: signal ?? AbortSignal.timeout(MINUTE),
    });
    return {
      status: response.statusCode,
      ok: response.statusCode >= 200 && response.statusCode < 300,
      header: (name) => [response.headers[name]].flat()[0],
      ...(await readTail(response.body)),
    };
  } catch (cause) {
    throw new Error(`No answer from ${url.host}: ${messageOf(cause)}`, { cause });
  }
}

/** Undefined if the body is not JSON. */
export function jsonOf<Body>(reply: Pick<Reply, "text">): Body | undefined {
  try {
    return JSON.parse(reply.text) as Body;
  } catch {
    return undefined;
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
