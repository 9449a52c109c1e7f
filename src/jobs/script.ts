import { z } from "zod";
import type { JobType } from "./job.ts";
import { processFields, runTaskProcess } from "./process/task-process.ts";

const line = z.string().regex(/\S/, "The script is empty");
const schema = z.union([line, z.strictObject({ run: line, ...processFields })]);

export type ScriptSettings = z.infer<typeof schema>;

export const scriptJob: JobType<ScriptSettings, never> = {
  name: "script",
  schema,
  // People's text reaches a script through `env` alone, so it can never become part of a command.
  literal: true,
  start(context) {
    const { settings } = context;
    const { run, ...rest } = typeof settings === "string" ? { run: settings } : settings;
    return runTaskProcess(context, { script: run, ...rest });
  },
};
