import { stripVTControlCharacters } from "node:util";
import { z } from "zod";
import type { JobContext, JobOutcome, JobType } from "../../definitions/job-type.ts";
import { positiveDuration } from "../../definitions/schemas/fields.ts";
import { dateIn, timeIn } from "../../model/calendar/zones.ts";
import { later, MINUTE } from "../../model/clock.ts";
import { HEARTBEAT_JOB } from "../../model/runs/heartbeat.ts";
import { durationText } from "../../model/text/words.ts";
import { beatOfRun, type StoredBeat } from "../../scheduler/tables/beats.ts";
import { loadRunsUnordered } from "../../scheduler/tables/runs/load.ts";
import { causeIn, describeFailure } from "./process/failure.ts";

const DEFAULT_GRACE = 30 * MINUTE;
const LINES_SEARCHED = 200;

const schema = z.strictObject({
  grace: positiveDuration.optional().describe("How long after its slot the job may end. 30m by default"),
});

export type HeartbeatSettings = z.infer<typeof schema>;

function errorOf({ log, exitCode }: StoredBeat): string {
  const printed = stripVTControlCharacters(log).split(/[\r\n]+/);
  const lines = printed.filter((line) => line.trim()).slice(-LINES_SEARCHED);
  if (exitCode !== null)
    return describeFailure({ code: exitCode, signal: null, leftWork: false }, lines, false);
  return causeIn(lines)?.text ?? "The job reported a failure, with no log.";
}

/** Nothing here can run the job again, so a retry would only delay the alert. */
const failure = (error: string): JobOutcome<object> => ({ state: "failed", error, permanent: true });

async function look(context: JobContext<HeartbeatSettings>): Promise<JobOutcome<object>> {
  const { grace = DEFAULT_GRACE } = context.settings;
  const [beat] = await beatOfRun(context.sql, context.run);
  if (beat && beat.status !== "started") {
    context.write(beat.log);
    return beat.status === "failed" ? failure(errorOf(beat)) : { state: "succeeded" };
  }
  const run = (await loadRunsUnordered(context.sql, [context.run.id]))[0]!;
  // The rerun of a success is meant for its dependants.
  if (run.succeededAt) return { state: "succeeded" };

  const expected = run.slot && run.generation === 1 ? run.slot : context.startedAt;
  const due = later(beat && beat.receivedAt > expected ? beat.receivedAt : expected, grace);
  const shown = (time: Date): string =>
    `${dateIn(time, run.zone) === run.date ? "" : `${dateIn(time, run.zone)} `}${timeIn(time, run.zone)} ${run.zone}`;
  const left = +due - +context.now();
  if (left > 0) {
    const awaited = beat
      ? `the end of the job that started at ${shown(beat.receivedAt)}`
      : "a beat from the job";
    return { state: "waiting", handle: {}, checkIn: left, detail: `${awaited}, due by ${shown(due)}` };
  }
  return failure(
    beat
      ? `The job started at ${shown(beat.receivedAt)} and had not finished ${durationText(grace)} later.`
      : `No beat came by ${shown(due)}: the job did not run, or could not reach Signalbox.`,
  );
}

/** Waits for a job that cron or anything else runs to report, holding no worker. */
export const heartbeatJob: JobType<HeartbeatSettings, object> = {
  name: HEARTBEAT_JOB,
  schema,
  adopts: true,
  start: look,
  check: (_handle, context) => look(context),
};
