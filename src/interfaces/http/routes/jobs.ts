import { z } from "zod";
import { CALLBACK_PATH, receiveCallback } from "../../../execution/jobs/http/callbacks.ts";
import type { Approval } from "../../../model/task.ts";
import { decideApproval, listApprovals } from "../../../operations/runs/approvals.ts";
import { type Route, route } from "../route.ts";
import { heartbeatRoutes } from "./heartbeats.ts";

const approvalSchema = z.object({
  id: z.string(),
  runId: z.string(),
  task: z.string(),
  message: z.string(),
  approvers: z.array(z.string()),
  state: z.enum(["open", "approved", "rejected", "expired", "withdrawn"]),
  expiresAt: z.date(),
  decidedBy: z.string().nullable(),
  decidedAt: z.date().nullable(),
  why: z.string().nullable(),
});

function approvalJson({ key, runId, ...approval }: Approval): z.infer<typeof approvalSchema> {
  return approvalSchema.parse({ ...approval, id: key, runId: String(runId) });
}

export const jobRoutes: Route[] = [
  route({
    method: "get",
    path: "/v1/approvals",
    summary: "List the approvals that tasks wait for",
    reply: z.object({ approvals: z.array(approvalSchema.extend({ pipeline: z.string() })) }),
    async handle({ services, actor }) {
      const pending = await listApprovals(services, actor);
      return {
        approvals: pending.map(({ approval, run }) => ({
          ...approvalJson(approval),
          pipeline: run.pipeline,
        })),
      };
    },
  }),
  route({
    method: "post",
    path: "/v1/approvals/:id",
    summary: "Approve or reject, with a token that has the admin scope",
    body: z.strictObject({
      decision: z.enum(["approved", "rejected"]),
      why: z.string().max(2000).optional(),
    }),
    reply: approvalSchema,
    handle: async ({ services, actor, params, body }) =>
      approvalJson(await decideApproval(services, actor, { key: params.id, ...body })),
  }),
  route({
    method: "post",
    path: `${CALLBACK_PATH}/:token`,
    summary: "Tell an http task how its job is doing, at the address that the task handed out",
    open: true,
    body: z.unknown(),
    reply: z.object({ received: z.literal(true) }),
    async handle({ services, params, body }) {
      await receiveCallback(services, params.token, body);
      return { received: true };
    },
  }),
  ...heartbeatRoutes,
];
