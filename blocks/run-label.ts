import { type LabelledRun, runDetail } from "../src/calendar/labels.ts";
import { bold, md, type Mrkdwn } from "./text.ts";

export { type LabelledRun, runDetail, runLabel, runWhen } from "../src/calendar/labels.ts";

export function runName(run: LabelledRun): Mrkdwn {
  return md`${bold(run.pipeline)} (${runDetail(run)})`;
}
