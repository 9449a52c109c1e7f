// What a project's tests get from `import { … } from "signalbox/testing"`.

export { type Trial, type TrialOptions, type TrialTask, tryPipeline } from "./definitions/trial/trial.ts";
