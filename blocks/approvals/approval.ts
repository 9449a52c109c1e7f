import type { Approval } from "../../src/model/task.ts";
import type { Run } from "../../src/model/run.ts";
import { actions, type Blocks, button, context, message, section } from "../layout.ts";
import type { Message } from "../../src/model/message.ts";
import { actorMention, bold, dateTime, lines, md, mentions, type Mrkdwn } from "../text.ts";
import { showButton } from "../run-buttons.ts";
import { runName } from "../run-text.ts";
import { clip, plural } from "../../src/model/text/words.ts";

export const APPROVE = "approval.approve";
export const REJECT = "approval.reject";

const MOST_LISTED = 8;

function headline({ state, task, decidedBy }: Approval, run: Run): Mrkdwn {
  const what = md`${bold(task)} in ${runName(run)}`;
  switch (state) {
    case "open":
      return md`✋ Approval needed: ${what}`;
    case "approved":
      return md`✅ Approved by ${actorMention(decidedBy)}: ${what}`;
    case "rejected":
      return md`⛔ Rejected by ${actorMention(decidedBy)}: ${what}`;
    case "expired":
      return md`⌛ Expired with no answer: ${what}`;
    case "withdrawn":
      return md`🚫 No longer needed: ${what}`;
  }
}

function approvalBlocks(approval: Approval, run: Run, longest: number, mayAnswer = true): Blocks {
  const { key, state, approvers, expiresAt, decidedAt, why } = approval;
  const open = state === "open";
  const answerable = open && mayAnswer;
  const started = run.startedBy && md`Started by ${actorMention(run.startedBy)}`;
  const when = open
    ? md`Waiting for ${mentions(approvers)} until ${dateTime(expiresAt, run.zone)}`
    : dateTime(decidedAt!, run.zone);
  return [
    section(lines([headline(approval, run), clip(approval.message, longest)])),
    context(lines([why && md`Why: ${clip(why, 500)}`, when, started || undefined])),
    actions(
      answerable && button("Approve", APPROVE, key, { style: "primary" }),
      answerable && button("Reject", REJECT, key, { style: "danger", confirm: "Rejecting fails the task." }),
      showButton(run, "Show run"),
    ),
  ];
}

export function approvalMessage(approval: Approval, run: Run): Message {
  return message(headline(approval, run), approvalBlocks(approval, run, 2500));
}

export function approvalList(pending: { approval: Approval; run: Run; mayAnswer?: boolean }[]): Message {
  if (pending.length === 0) return message("Nothing is waiting for approval.");
  const summary = `${plural(pending.length, "task")} waiting for approval`;
  return message(summary, [
    context(pending.length > MOST_LISTED ? `${summary}; these expire first` : summary),
    pending
      .slice(0, MOST_LISTED)
      .map(({ approval, run, mayAnswer }) => approvalBlocks(approval, run, 150, mayAnswer)),
  ]);
}
