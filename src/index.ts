// What a project gets from `import { … } from "signalbox"`.

export * from "./definitions/api.ts";
export type {
  Builder,
  Extension,
  MapHandle,
  ParamSpec,
  ParamSpecs,
  ParamValues,
  PipelineOptions,
  PipelineSource,
  TaskHandle,
  TaskOptions,
  Tasks,
} from "./definitions/typescript-api.ts";
export type { TaskContext, TaskFunction } from "./definitions/task-context.ts";
export type { JobContext, JobOutcome, JobType } from "./definitions/job-type.ts";
export type { Jobs } from "./execution/jobs/built-in.ts";
export { onboardCity } from "./markets/pipelines.ts";
export type { ParamsCheck } from "./definitions/project.ts";
