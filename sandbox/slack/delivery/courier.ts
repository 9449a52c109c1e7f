import type { Faults } from "../faults.ts";
import type { Payload } from "../payloads.ts";
import { Refusal } from "../refusal.ts";
import type { Envelope, Transport } from "./transport.ts";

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
      if (error instanceof Refusal) throw error;
      if (!signal.aborted) throw new Refusal("dispatch_failed", [String(error)]);
      throw new Refusal("operation_timeout", [
        `the app did not acknowledge ${kind} within ${this.#deadlineMs} ms`,
      ]);
    }
  }
}
