import type { JsonObject } from "./json.ts";

/** `signalbox.yml`, with defaults filled in. Durations are milliseconds. */
export interface Settings {
  admins: string[];
  operators: string[];
  /** Guests and members of other workspaces who may look and subscribe. */
  viewers: string[];
  channels: { alerts?: string; digest?: string };
  digest: { at: string; timezone: string };
  /** Ends the name of every slash command, so that several installations can share a workspace. */
  slack: { suffix?: string };
  email: { from?: string };
  pools: Record<string, number>;
  mds: { allowHosts: string[]; concurrentRequests: number; requestsPerSecond: number };
  /** Secrets stay references here, such as `{ env: NAME }`. */
  connections: Record<string, JsonObject & { type: string }>;
  retention: { runs: number; intraday: number };
}
