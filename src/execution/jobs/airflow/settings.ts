import { z } from "zod";
import { connectionName } from "../../../definitions/connections.ts";
import type { JobContext } from "../../../definitions/job-type.ts";
import { json, positiveDuration } from "../../../definitions/schemas/fields.ts";
import { observe } from "../remote/tracking.ts";

const time = z.string().describe("A time with its offset, or a date (midnight UTC)");

export const airflowSchema = z
  .strictObject({
    connection: connectionName,
    dag: z.string().min(1),
    conf: z.record(z.string(), json).optional(),
    logicalDate: time.optional(),
    dataInterval: z.strictObject({ start: time, end: time }).optional(),
    whenPaused: z.enum(["fail", "wait", "unpause"]).optional().describe("fail by default"),
    observe,
    runId: z.string().optional().describe("The run to observe; by default the one due in this run's period"),
    startTimeout: positiveDuration
      .optional()
      .describe(
        "How long after the slot an observed run may appear; until an hour after the period by default",
      ),
  })
  .refine(
    (task) => !task.observe || !(task.conf ?? task.logicalDate),
    "An observed run takes no conf or logicalDate",
  )
  .refine((task) => !task.dataInterval || task.logicalDate, "dataInterval needs a logicalDate")
  .refine((task) => !task.observe || task.whenPaused !== "unpause", "An observed DAG is never unpaused")
  .refine((task) => task.observe || !task.runId, "runId needs observe: true")
  .refine((task) => task.observe || !task.startTimeout, "startTimeout needs observe: true");

export type AirflowSettings = z.infer<typeof airflowSchema>;
export type Context = JobContext<AirflowSettings>;
