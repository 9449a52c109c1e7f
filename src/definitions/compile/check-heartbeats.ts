import type { TaskDefinition } from "../../model/pipeline.ts";
import { HEARTBEAT_JOB } from "../../model/runs/heartbeat.ts";
import type { ReportProblem } from "../source.ts";

/** A beat names only its pipeline, so there must be no doubt which task it is for. */
export function checkHeartbeats(tasks: TaskDefinition[], report: ReportProblem): void {
  const heartbeats = tasks.filter(({ job }) => job.type === HEARTBEAT_JOB);
  for (const [index, { name, forEach }] of heartbeats.entries()) {
    if (index > 0)
      report(
        [name, HEARTBEAT_JOB],
        "A pipeline can have only one heartbeat. Give each job its own pipeline.",
      );
    if (forEach !== undefined)
      report([name, "forEach"], 'A heartbeat cannot have it. For several machines, use "partitions".');
  }
}
