import { z } from "zod";
import type { RerunResult } from "../operations/cascade.ts";
import { name, reason } from "./fields.ts";
import { runJson, runSchema, runsJson } from "./run-json.ts";

/** What reruns and backfills both take. */
export const rerunOptions = {
  downstream: z.boolean().optional().describe("Also every run that depends on it"),
  exclude: z.array(name).optional().describe("Pipelines to leave out; they go stale"),
  laterPeriods: z
    .boolean()
    .optional()
    .describe("Also the later periods of a pipeline that depends on its own past"),
  dryRun: z.boolean().optional().describe("Only list what would run"),
  idempotencyKey: name.optional().describe("Asking again with the same key does nothing more"),
  why: reason,
};

export const rerunSchema = z.object({
  runs: z.array(runSchema).describe("In the order in which they run"),
  leftStale: z.array(z.object({ run: runSchema, why: z.string() })),
  newVersions: z.array(z.string()).describe("Pipelines that take a newer definition than they last ran with"),
  repeated: z.boolean().describe("It had been asked for already, so nothing new was started"),
});

export type RerunJson = z.output<typeof rerunSchema>;

export function rerunJson(result: RerunResult): RerunJson {
  return {
    runs: runsJson(result.runs),
    leftStale: result.leftStale.map(({ run, why }) => ({ run: runJson(run), why })),
    newVersions: result.newVersions,
    repeated: result.repeated,
  };
}

/** Keys chosen by programs must not meet the ids that Slack's previews carry. */
export function requestIdOf(idempotencyKey: string | undefined): string | undefined {
  return idempotencyKey && `api:${idempotencyKey}`;
}
