import { APPROVE, approvalList, REJECT } from "../../blocks/approvals/approval.ts";
import type { Message } from "../../src/model/message.ts";
import { type Actor, isListed } from "../../src/model/permissions.ts";
import type { Decision } from "../../src/model/task.ts";
import { decideApproval, getApproval, listApprovals } from "../../src/operations/runs/approvals.ts";
import { directoryOf, isGroupId } from "../../src/platform/slack/directory.ts";
import type { ActionContext, Context, Feature } from "../toolkit/feature.ts";

/** An actor knows only the groups that the newest definitions name, and an open approval may name others. */
async function actorAmong({ services, actor, userId }: Context, approvers: string[]): Promise<Actor> {
  if (actor.kind !== "slack" || approvers.includes(userId)) return actor;
  const groups = approvers.filter(isGroupId);
  const members = await Promise.all(groups.map((group) => directoryOf(services).membersOf(group)));
  return {
    ...actor,
    groups: [...actor.groups, ...groups.filter((_, index) => members[index]!.includes(userId))],
  };
}

async function ownList(context: Context): Promise<Message> {
  const pending = await listApprovals(context.services, context.actor);
  const approvers = [...new Set(pending.flatMap(({ approval }) => approval.approvers))];
  const reader = await actorAmong(context, approvers.filter(isGroupId)).catch(() => context.actor);
  return approvalList(
    pending.map((one) => ({ ...one, mayAnswer: isListed(reader, one.approval.approvers) })),
  );
}

async function answer(context: ActionContext, decision: Decision): Promise<void> {
  const { services, value: key } = context;
  const { approvers } = await getApproval(services, context.actor, key);
  await decideApproval(services, await actorAmong(context, approvers), { key, decision });
  if (context.surface === "home") await context.refreshHome(context.metadata);
  if (context.surface === "private") await context.replace(await ownList(context));
}

export const approvalsFeature: Feature = {
  verbs: [
    {
      name: "approvals",
      summary: "List the tasks that wait for approval",
      run: async (context) => context.reply(await ownList(context)),
    },
  ],
  actions: {
    [APPROVE]: (context) => answer(context, "approved"),
    [REJECT]: (context) => answer(context, "rejected"),
  },
};
