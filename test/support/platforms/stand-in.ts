import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { type Clock, systemClock } from "../../../src/model/clock.ts";

export interface RemoteJob {
  id: string;
  /** What the starter identified it by. Two jobs with one key were started twice. */
  key: string;
  /** The conf, properties, payload or arguments, as the job itself would see them. */
  input: any;
  state: "running" | "succeeded" | "failed" | "stopped";
  error?: string;
  output?: unknown;
  createdAt: Date;
}

export interface Call {
  method: string;
  path: string;
  query: URLSearchParams;
  headers: IncomingHttpHeaders;
  body: string;
}

export interface Answer {
  status?: number;
  headers?: Record<string, string>;
  /** Text and bytes are sent as they are, and anything else as JSON. */
  body?: unknown;
}

const SIGN_IN_REFUSED: Answer = {
  status: 403,
  body: { __type: "UnrecognizedClientException", message: "Bad credentials", detail: "Bad credentials" },
};

/** A platform on loopback that counts what it starts, and fails on request. */
export abstract class StandIn {
  url = "";
  readonly clock: Clock;
  readonly jobs: RemoteJob[] = [];
  readonly calls: Call[] = [];
  /** Requests that the real platform would refuse as malformed. It should stay empty. */
  readonly malformed: string[] = [];
  /** What becomes of the reply to the next start. The job begins either way. */
  nextStartReply: "lost" | "withheld" | undefined;
  /** Answers every call as a platform does once the password has been changed. */
  refusesCredentials = false;
  /** Called as each job begins: finish it here, or set a timer, to run unattended. */
  onStart: (job: RemoteJob) => void = () => {};
  #port = 0;
  #withheld: (() => void)[] = [];
  #finishers = new Map<RemoteJob, () => void>();
  #fates = new WeakMap<Call, "lost" | "withheld">();
  readonly #server = createServer((request, response) => void this.#serve(request, response));

  constructor(clock: Clock = systemClock) {
    this.clock = clock;
  }

  /** For `connections` in signalbox.yml. */
  abstract get connection(): object;
  protected abstract answer(call: Call): Answer | Promise<Answer>;

  /** Starts listening; after `down`, on the same port and with the same jobs. */
  async up(): Promise<this> {
    await once(this.#server.listen(this.#port, "127.0.0.1"), "listening");
    this.#port = (this.#server.address() as AddressInfo).port;
    this.url = `http://127.0.0.1:${this.#port}`;
    return this;
  }

  /** Refuses connections. Its jobs go on. */
  async down(): Promise<void> {
    const closed = new Promise((resolve) => this.#server.close(resolve));
    this.#server.closeAllConnections();
    await closed;
  }

  startsByKey(): Map<string, number> {
    const starts = new Map<string, number>();
    for (const { key } of this.jobs) starts.set(key, (starts.get(key) ?? 0) + 1);
    return starts;
  }

  succeed(job: RemoteJob, output?: unknown): void {
    this.end(job, { state: "succeeded", output });
  }

  fail(job: RemoteJob, error: string): void {
    this.end(job, { state: "failed", error });
  }

  releaseReplies(): void {
    for (const release of this.#withheld.splice(0)) release();
  }

  protected end(job: RemoteJob, ending: Partial<RemoteJob>): void {
    if (job.state === "running") Object.assign(job, ending);
    this.#finishers.get(job)?.();
    this.#finishers.delete(job);
  }

  protected begin(call: Call | undefined, id: string, key: string, input: unknown): RemoteJob {
    const job: RemoteJob = { id, key, input, state: "running", createdAt: this.clock.now() };
    this.jobs.push(job);
    if (call) this.befall(call);
    this.onStart(job);
    return job;
  }

  /** Makes this call the one whose reply `nextStartReply` speaks of. */
  protected befall(call: Call): void {
    if (this.nextStartReply) this.#fates.set(call, this.nextStartReply);
    this.nextStartReply = undefined;
  }

  /** For a platform that answers only when the job is done. */
  protected async untilEnded(job: RemoteJob, call: Call): Promise<void> {
    if (job.state !== "running" || this.#fates.get(call) === "lost") return;
    await new Promise<void>((resolve) => this.#finishers.set(job, resolve));
  }

  protected refuse(why: string, answer: Answer): Answer {
    this.malformed.push(why);
    return answer;
  }

  async #serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { pathname, searchParams } = new URL(request.url!, this.url);
    const body = await text(request).catch(() => undefined);
    if (body === undefined) return;
    const call = {
      method: request.method!,
      path: pathname,
      query: searchParams,
      headers: request.headers,
      body,
    };
    this.calls.push(call);
    const {
      status = 200,
      headers,
      body: reply,
    } = this.refusesCredentials ? SIGN_IN_REFUSED : await this.answer(call);
    if (this.#fates.get(call) === "lost") return void request.socket.destroy();
    if (this.#fates.get(call) === "withheld")
      await new Promise<void>((resolve) => this.#withheld.push(resolve));
    const isText = typeof reply === "string" || Buffer.isBuffer(reply);
    response.writeHead(status, { "content-type": isText ? "text/plain" : "application/json", ...headers });
    response.end(isText ? reply : JSON.stringify(reply));
  }
}
