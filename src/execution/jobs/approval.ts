import { z } from "zod";
import { channel, people, positiveDuration } from "../../definitions/schemas/fields.ts";
import type { Approval } from "../../model/task.ts";
import { DAY, later } from "../../model/clock.ts";
import { directoryOf } from "../../platform/slack/directory.ts";
import { asText } from "../../definitions/connections.ts";
import type { JobContext, JobOutcome, JobType } from "../../definitions/job-type.ts";
import {
  loadApproval,
  endApproval,
  type ApprovalEnd,
  insertApproval,
  type Question,
} from "../tables/answers.ts";
import { loadRuns } from "../../scheduler/tables/runs/load.ts";
import { enqueue, type Outgoing } from "../../platform/outbox/enqueue.ts";
import type { Services } from "../../services.ts";
import type { Transaction } from "../../platform/storage/database.ts";
import { channelIn, peopleIn } from "../../model/slack-names.ts";

const schema = z.strictObject({
  approvers: people.refine((ids) => ids.length > 0, "Name at least one approver"),
  message: z.json().optional(),
  channel: channel.optional().describe("Without one, each approver gets a direct message"),
  expires: positiveDuration.optional().describe("24h by default"),
});

export type ApprovalSettings = z.infer<typeof schema>;
type Context = JobContext<ApprovalSettings>;

export function approvalWakeKey(key: string): string {
  return `approval:${key}`;
}

async function post(services: Services, tx: Transaction, approval: Approval): Promise<void> {
  const [run] = await loadRuns(tx, [approval.runId]);
  const message = services.render.approvalMessage(approval, run!);
  const fallbackTo = services.project.settings.channels.alerts;
  const messages = approval.recipients.map<Outgoing>((to) => ({
    key: `${approvalWakeKey(approval.key)}:${to}`,
    to,
    fallbackTo,
    message,
    priority: "normal",
    mode: approval.state === "open" ? "once" : "edit",
  }));
  await enqueue(services, tx, messages);
}

/** Undefined if it had ended already: the first ending stands. */
export async function closeApproval(
  services: Services,
  tx: Transaction,
  key: string,
  ending: ApprovalEnd,
): Promise<Approval | undefined> {
  const [closed] = await endApproval(tx, key, ending, services.clock.now());
  if (closed) await post(services, tx, closed);
  return closed;
}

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
  slackNames: { approvers: "people", channel: "channel" },
  adopts: true,
  async start(context) {
    const { message = "", expires = DAY } = context.settings;
    const { slackIds } = await context.services.engine.catalog();
    const approvers = peopleIn(context.settings.approvers, slackIds);
    const place = channelIn(context.settings.channel, slackIds);
    // Not permanent: Slack may only have been away when the names were first looked up.
    if (approvers.length === 0)
      throw new Error(
        `No approver is known in Slack: ${context.settings.approvers.join(", ")}. "signalbox doctor" says why`,
      );
    const asked: Question = {
      key: context.key,
      runId: context.run.id,
      task: context.task,
      message: context.redact(asText(message)).replaceAll("\0", ""),
      approvers,
      recipients: place ? [place] : approvers,
      expiresAt: later(context.startedAt, expires),
    };
    // The question and its message are stored together, once for each key.
    await context.sql.transaction(async (tx) => {
      const [opened] = await insertApproval(tx, asked);
      if (opened) await post(context.services, tx, opened);
    });
    return look(context);
  },
  check: (_handle, context) => look(context),
  async cancel(_handle, context) {
    await close(context, "withdrawn");
    return "stopped";
  },
};
