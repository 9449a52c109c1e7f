import { z } from "zod";
import type { RerunResult } from "../../scheduler/index.ts";
import { name, reason, pauseSchema } from "./fields.ts";
import { runJson, runSchema, runsJson } from "./run-json.ts";

/** What reruns and backfills both take. */
export const rerunOptions = {
  downstream: z.boolean().optional().describe("Also every run that depends on it"),
  exclude: z
    .array(name)
    .optional()
    .describe("Pipelines to leave out; they go stale, or are held if they have not started"),
  laterPeriods: z
    .boolean()
    .optional()
    .describe("Also the later periods of a pipeline that depends on its own past"),
  dryRun: z.boolean().optional().describe("Only list what would run"),
  preview: name.optional().describe("From a dry run. If anything else would run by now, the answer is 409"),
  idempotencyKey: name
    .optional()
    .describe("Asking again with the same key does nothing more; a different request gets 409"),
  why: reason,
};

export const rerunSchema = z.object({
  runs: z.array(runSchema).describe("In the order in which they run"),
  leftStale: z.array(z.object({ run: runSchema, why: z.string() })),
  held: z
    .array(z.object({ run: runSchema, why: z.string() }))
    .describe("They do not start until released, by rerunning them"),
  carryOn: z
    .array(runSchema)
    .describe("Blocked runs outside the rerun that go on once their parents have succeeded"),
  followers: z.array(z.string()).describe("Pipelines that get a run when an ad hoc run here first succeeds"),
  pauses: z.array(pauseSchema).describe("Those that stand in its way"),
  preview: z.string().describe("Send it back to start this plan and no other"),
  newVersions: z.array(z.string()).describe("Pipelines that take a newer definition than they last ran with"),
  repeated: z.boolean().describe("It had been asked for already, so nothing new was started"),
});

export type RerunJson = z.output<typeof rerunSchema>;

export function rerunJson(result: RerunResult): RerunJson {
  return {
    runs: runsJson(result.runs),
    leftStale: result.leftStale.map(({ run, why }) => ({ run: runJson(run), why })),
    held: result.held.map(({ run, why }) => ({ run: runJson(run), why })),
    carryOn: runsJson(result.carryOn),
    followers: result.followers,
    pauses: result.pauses,
    preview: result.fingerprint,
    newVersions: result.newVersions,
    repeated: result.repeated,
  };
}
