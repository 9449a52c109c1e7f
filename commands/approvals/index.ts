import { APPROVE, approvalList, REJECT } from "../../blocks/approvals/approval.ts";
import type { Actor } from "../../src/model/actor.ts";
import type { Decision } from "../../src/model/approval.ts";
import { decideApproval, getApproval, listApprovals } from "../../src/operations/approvals.ts";
import { directoryOf, isGroupId } from "../../src/slack/directory.ts";
import type { ActionContext, Feature } from "../../src/slack/feature.ts";

/** An actor knows only the groups that the newest definitions name, and an open approval may name others. */
async function actorAmong({ services, actor, userId }: ActionContext, approvers: string[]): Promise<Actor> {
  if (actor.kind !== "slack" || approvers.includes(userId)) return actor;
  const groups = approvers.filter(isGroupId);
  const members = await Promise.all(groups.map((group) => directoryOf(services).membersOf(group)));
  return {
    ...actor,
    groups: [...actor.groups, ...groups.filter((_, index) => members[index]!.includes(userId))],
  };
}

async function answer(context: ActionContext, decision: Decision): Promise<void> {
  const { services, value: key } = context;
  const { approvers } = await getApproval(services, context.actor, key);
  await decideApproval(services, await actorAmong(context, approvers), { key, decision });
  if (context.surface === "home") await context.refreshHome(context.metadata);
  if (context.surface === "private")
    await context.replace(approvalList(await listApprovals(services, context.actor)));
}

export const approvalsFeature: Feature = {
  verbs: [
    {
      name: "approvals",
      summary: "List the tasks that wait for approval",
      run: async ({ services, actor, reply }) => reply(approvalList(await listApprovals(services, actor))),
    },
  ],
  actions: {
    [APPROVE]: (context) => answer(context, "approved"),
    [REJECT]: (context) => answer(context, "rejected"),
  },
};
