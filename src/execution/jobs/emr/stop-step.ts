import type { StepSummary } from "@aws-sdk/client-emr";
import type { StopOutcome } from "../../../definitions/job-type.ts";
import { MINUTE } from "../../../model/clock.ts";
import type { JsonObject } from "../../../model/json.ts";
import { stepIsOpen } from "./advance.ts";
import type { EmrClient } from "./client.ts";
import type { Context } from "./settings.ts";

/** How long an interrupted step has to end by itself. */
const GRACE = 5 * MINUTE;

type Stop = { step: string; at: number; wasRunning: boolean; killed?: boolean };

/** The Spark driver then runs in YARN, and the step's own process only watches it. */
function isDetached({ settings }: Context, step: StepSummary): boolean {
  const position = Number(/-(\d+)\]$/.exec(step.Name ?? "")?.[1]);
  const args = JSON.stringify(settings.steps?.[position - 1]?.args ?? []);
  return /deploy-?mode\W+cluster|yarn-cluster/i.test(args);
}

/** Interrupts first: a process that is killed has no chance to end the YARN application that it started. */
export async function stopStep(
  client: EmrClient,
  context: Context,
  cluster: string,
  step: StepSummary,
): Promise<StopOutcome> {
  const id = step.Id!;
  const saved = context.checkpoint.value as (JsonObject & { stop?: Stop }) | null | undefined;
  const stop = saved?.stop?.step === id ? saved.stop : undefined;
  const note = (next: Stop): Promise<void> => context.checkpoint.save({ ...saved, stop: next });
  const now = context.now().getTime();
  if (!stepIsOpen(step)) {
    const cutShort = stop?.wasRunning && step.Status?.State !== "COMPLETED";
    if (!cutShort || !(stop.killed || isDetached(context, step))) return "stopped";
    context.log(
      `The step has ended, but a YARN application that it started may go on. On ${cluster}, find it with "yarn application -list" and end it with "yarn application -kill".`,
    );
    return "abandoned";
  }
  if (!stop) {
    await client.cancelStep(cluster, id, "SEND_INTERRUPT");
    await note({ step: id, at: now, wasRunning: step.Status?.State !== "PENDING" });
  } else if (now - stop.at >= GRACE) {
    await note({ step: id, at: now, wasRunning: true, killed: true });
    await client.cancelStep(cluster, id, "TERMINATE_PROCESS");
  }
  return "stopping";
}
