import type { ApiClient } from "./client.ts";

export interface VerbCall {
  api: ApiClient;
  /** The words after the verb. */
  words: string[];
  /** By camelCase name: text for an option that takes a value, true for a switch. */
  options: Record<string, string | true | undefined>;
}

export interface VerbResult {
  /** Printed for `--json`. */
  data: unknown;
  /** Printed otherwise. What comes in pieces is printed as it comes, and brings its own line ends. */
  text: string | AsyncIterable<string>;
  /** Exit with 1. */
  failed?: boolean;
}

/** A command that works through the HTTP API. Its file is loaded for `--help` too, so keep its imports light. */
export interface CliVerb {
  name: string;
  /** As commander writes them, such as `<pipeline> [words...]`. */
  arguments?: string;
  summary: string;
  /** Flags as commander writes them, to their help. `--json` and `--url` are added to every verb. */
  options?: Record<string, string>;
  examples?: string[];
  run(call: VerbCall): Promise<VerbResult>;
}
