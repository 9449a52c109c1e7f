import type { JobType } from "./job.ts";
import { pythonJob } from "./python.ts";
import { scriptJob } from "./script.ts";

export const builtInJobTypes: JobType[] = [scriptJob, pythonJob];
