import { onTestFinished } from "vitest";
import type { Reason } from "../../src/scheduler/explain/reason.ts";
import { pipeline, type PipelineOptions, type TaskContext, type TaskOptions } from "../../src/index.ts";
import { SYSTEM } from "../../src/model/permissions.ts";
import { why } from "../../src/operations/runs/runs.ts";
import { startTestSignalbox, type TestOptions, type TestSignalbox } from "../support/signalbox.ts";

export async function start(options: TestOptions) {
  const box = await startTestSignalbox(options);
  onTestFinished(() => box.stop());
  return box;
}

/** Makes one-task pipelines that note each time they run, as "name 02-01", and fail when told to. */
export function recorder() {
  const ran: string[] = [];
  const failing = new Set<string>();
  return {
    ran,
    failing,
    define: (
      name: string,
      options: Omit<PipelineOptions, "name">,
      work?: (context: TaskContext<{}, {}>) => unknown,
      limits: TaskOptions<{}> = {},
    ) =>
      pipeline({ name, ...options }, ({ task }) =>
        task("work", limits, async (context) => {
          const label = `${name} ${context.date.slice(5)}`;
          ran.push(label);
          await work?.(context);
          if (failing.has(label)) throw new Error("told to fail");
        }),
      ),
  };
}

export async function runOn(box: TestSignalbox, name: string, day: string) {
  return (await box.runs(name)).find((run) => run.date === `2027-${day}`)!;
}

/** Everything that `why` says of a run. */
export async function explain(box: TestSignalbox, runId: number) {
  const lines = (causes: Reason[]): string[] =>
    causes.flatMap((cause) => [cause.text, ...lines(cause.causes)]);
  const { summary, causes } = await why(box.services, SYSTEM, { runId });
  return [summary, ...lines(causes)].join("\n");
}
