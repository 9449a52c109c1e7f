import type { Payload } from "../payloads.ts";
import { type Faults, SlackError } from "../faults.ts";
import { createHmac } from "node:crypto";

export interface Ack {
  /** The command, or the type of the interaction. */
  kind: string;
  ms: number;
}

/** Takes payloads to the app and holds it to Slack's deadline. */
export class Courier {
  readonly acks: Ack[] = [];
  transport: Transport;
  readonly #faults: Faults;
  readonly #deadlineMs: number;

  constructor(transport: Transport, faults: Faults, deadlineMs: number) {
    this.transport = transport;
    this.#faults = faults;
    this.#deadlineMs = deadlineMs;
  }

  async deliver(type: Envelope["type"], payload: Payload): Promise<Payload> {
    const first = this.#send({ type, payload, retry: 0 });
    if (this.#faults.takeRepeat()) await Promise.all([first, this.#send({ type, payload, retry: 1 })]);
    // Slack retries an event at once; its later retries, minutes apart, are not imitated.
    return type === "events_api" ? first.catch(() => this.#send({ type, payload, retry: 1 })) : first;
  }

  async #send(envelope: Envelope): Promise<Payload> {
    const kind = String(envelope.payload.command ?? envelope.payload.type);
    const signal = AbortSignal.timeout(this.#deadlineMs);
    const started = performance.now();
    try {
      const ack = await this.transport(envelope, signal);
      this.acks.push({ kind, ms: performance.now() - started });
      return ack;
    } catch (error) {
      if (error instanceof SlackError) throw error;
      if (!signal.aborted) throw new SlackError("dispatch_failed", [String(error)]);
      throw new SlackError("operation_timeout", [
        `the app did not acknowledge ${kind} within ${this.#deadlineMs} ms`,
      ]);
    }
  }
}

export interface Envelope {
  type: "slash_commands" | "interactive" | "events_api";
  payload: Payload;
  /** 0 for the first delivery. */
  retry: number;
}

/** Hands an envelope to the app, and resolves with the body of its acknowledgement. */
export type Transport = (envelope: Envelope, signal: AbortSignal) => Promise<Payload>;

function encode({ type, payload }: Envelope): { body: string; contentType: string } {
  if (type === "events_api") return { body: JSON.stringify(payload), contentType: "application/json" };
  const fields =
    type === "interactive" ? { payload: JSON.stringify(payload) } : (payload as Record<string, string>);
  return { body: new URLSearchParams(fields).toString(), contentType: "application/x-www-form-urlencoded" };
}

export function signedHttp(url: string, signingSecret: string): Transport {
  return async (envelope, signal) => {
    const { body, contentType } = encode(envelope);
    // Real time, because Bolt compares it with the real time.
    const timestamp = String(Math.floor((performance.timeOrigin + performance.now()) / 1000));
    const signature = createHmac("sha256", signingSecret).update(`v0:${timestamp}:${body}`).digest("hex");
    const headers = {
      "content-type": contentType,
      "x-slack-request-timestamp": timestamp,
      "x-slack-signature": `v0=${signature}`,
      ...(envelope.retry > 0 && {
        "x-slack-retry-num": String(envelope.retry),
        "x-slack-retry-reason": "http_timeout",
      }),
    };
    const response = await fetch(url, { method: "POST", headers, body, signal });
    const text = await response.text();
    if (!response.ok) throw new SlackError("dispatch_failed", [`the app answered HTTP ${response.status}`]);
    if (response.headers.get("content-type")?.includes("json")) return JSON.parse(text) as Payload;
    return text ? { text } : {};
  };
}
