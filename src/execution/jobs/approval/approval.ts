import { z } from "zod";
import { channel, positiveDuration, slackIds } from "../../../definitions/schemas/fields.ts";
import type { Approval } from "../../../model/approval.ts";
import { DAY, later } from "../../../model/clock.ts";
import { directoryOf } from "../../../platform/slack/directory.ts";
import { asText } from "../../../definitions/connections.ts";
import type { JobContext, JobOutcome, JobType } from "../../../definitions/job-type.ts";
import { approvalWakeKey, closeApproval, loadApproval, openApproval } from "./store.ts";

const schema = z.strictObject({
  approvers: slackIds.refine((ids) => ids.length > 0, "Name at least one approver"),
  message: z.json().optional(),
  channel: channel.optional().describe("Without one, each approver gets a direct message"),
  expires: positiveDuration.optional().describe("24h by default"),
});

export type ApprovalSettings = z.infer<typeof schema>;
type Context = JobContext<ApprovalSettings>;

function close({ services, key }: Context, state: Approval["state"]): Promise<unknown> {
  return services.db.transaction((tx) => closeApproval(services, tx, key, { state }));
}

/** An error or a progress line is plain text, where an id would mean nothing to its reader. */
async function nameOf({ services }: Context, userId: string): Promise<string> {
  const person = await directoryOf(services)
    .person(userId)
    .catch(() => undefined);
  return person?.name ?? userId;
}

async function look(context: Context): Promise<JobOutcome<object>> {
  const { state, expiresAt, decidedBy, decidedAt, why } = (await loadApproval(context.sql, context.key))!;
  const left = expiresAt.getTime() - context.now().getTime();
  if (state === "open" && left > 0) {
    const detail = 'approval (the "approvals" command lists it)';
    return { state: "waiting", handle: {}, checkIn: left, wakeOn: approvalWakeKey(context.key), detail };
  }
  if (state === "open") {
    await close(context, "expired");
    return look(context);
  }
  const by = decidedBy?.replace(/^slack:/, "");
  const name = by && by !== decidedBy ? await nameOf(context, by) : by;
  if (state === "approved") {
    context.progress(`Approved by ${name}`);
    return { state: "succeeded", output: { approvedBy: by, at: decidedAt, why } };
  }
  const error = by
    ? `Rejected by ${name}${why ? `: ${why}` : ""}`
    : "The approval expired: nobody answered in time";
  return { state: "failed", error, permanent: true };
}

export const approvalJob: JobType<ApprovalSettings, object> = {
  name: "approval",
  schema,
  // Whoever starts a run must not be able to choose who approves it.
  literal: ["approvers"],
  adopts: true,
  async start(context) {
    const { approvers, channel: place, message = "", expires = DAY } = context.settings;
    await openApproval(context.services, {
      key: context.key,
      runId: context.run.id,
      task: context.task,
      message: context.redact(asText(message)).replaceAll("\0", ""),
      approvers,
      recipients: place ? [place] : approvers,
      expiresAt: later(context.startedAt, expires),
    });
    return look(context);
  },
  check: (_handle, context) => look(context),
  async cancel(_handle, context) {
    await close(context, "withdrawn");
    return "stopped";
  },
};
