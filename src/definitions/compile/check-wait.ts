import { parseDuration } from "../../model/calendar/typed-dates.ts";
import { DAY } from "../../model/clock.ts";
import type { TaskDefinition } from "../../model/pipeline.ts";
import { makesChecks, onTimeoutOf, timeOf, WAIT_JOB } from "../../model/runs/wait.ts";
import { durationText } from "../../model/text/words.ts";
import type { ReportProblem } from "../source.ts";

/** What never comes must not be checked for ever with nobody told. */
const LONGEST_WAIT = 7 * DAY;

/** Checks how a wait fits its task's other keys, and gives it a timeout if it needs one. */
export function checkWait(task: TaskDefinition, report: ReportProblem): TaskDefinition {
  const { timeout = Infinity, forEach } = task;
  if ((parseDuration(timeOf(task) ?? "") ?? 0) >= timeout)
    report([WAIT_JOB], `It would always time out: the task's "timeout" is ${durationText(timeout)}.`);
  if (forEach !== undefined && onTimeoutOf(task) === "skip-run")
    report([WAIT_JOB, "onTimeout"], 'One item cannot end the run. With "forEach", use skip.');
  return makesChecks(task) ? { ...task, timeout: task.timeout ?? LONGEST_WAIT } : task;
}
