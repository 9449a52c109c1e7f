import type { Payload } from "../payloads.ts";

export interface Envelope {
  type: "slash_commands" | "interactive" | "events_api";
  payload: Payload;
  /** 0 for the first delivery. */
  retry: number;
}

/** Hands an envelope to the app, and resolves with the body of its acknowledgement. */
export type Transport = (envelope: Envelope, signal: AbortSignal) => Promise<Payload>;
