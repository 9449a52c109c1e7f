import { z } from "zod";
import { listAudit } from "../../../operations/access/audit.ts";
import { rotateKey, createToken, listTokens, revokeToken } from "../../../operations/access/credentials.ts";
import { VERSION } from "../../../platform/version.ts";
import { instant, name, page, reason } from "../fields.ts";
import { type Route, route } from "../route.ts";
import { LINK_LASTS, signInPath } from "../../../operations/console/sign-in.ts";
import { later } from "../../../model/clock.ts";

const tokenSchema = z.object({
  name: z.string(),
  scopes: z.array(z.string()),
  project: z.string().nullable(),
  createdBy: z.string(),
  createdAt: z.date(),
  expiresAt: z.date().nullable(),
  usedAt: z.date().nullable(),
  revokedAt: z.date().nullable(),
});

const auditSchema = z.object({
  id: z.string(),
  at: z.date(),
  actor: z.string(),
  action: z.string(),
  subject: z.string(),
  runId: z.string().nullable(),
  why: z.string().nullable(),
  detail: z.record(z.string(), z.unknown()),
});

export type AuditJson = z.output<typeof auditSchema>;

export const accessRoutes = (scopes: string[]): Route[] => [
  route({
    method: "get",
    path: "/v1/server",
    summary: "Read the server's version and time, and what your token may do",
    reply: z.object({
      version: z.string(),
      now: z.date(),
      token: z.string(),
      scopes: z.array(z.string()),
      project: z.string().optional(),
    }),
    handle: async ({ services, actor }) => ({
      version: VERSION,
      now: services.clock.now(),
      token: actor.id,
      scopes: actor.kind === "token" ? actor.scopes : [],
      project: (actor.kind === "token" && actor.project) || undefined,
    }),
  }),
  route({
    method: "post",
    path: "/v1/console/links",
    summary: "Make a link that signs in to the console once, as this token",
    reply: z.object({
      path: z.string(),
      url: z.string().nullable().describe("Null without SIGNALBOX_PUBLIC_URL"),
      expiresAt: z.date(),
    }),
    async handle({ services, actor }) {
      const expiresAt = later(services.clock.now(), LINK_LASTS);
      const path = await signInPath(services, actor);
      const base = services.env.SIGNALBOX_PUBLIC_URL?.trim().replace(/\/+$/, "");
      return { path, url: base ? base + path : null, expiresAt };
    },
  }),
  route({
    method: "get",
    path: "/v1/audit",
    summary: "Read the audit trail, newest first",
    query: z.strictObject({
      subject: name.optional().describe("A pipeline, or `token:deploy` and the like"),
      actor: name.optional().describe("Such as `slack:U123` or `token:deploy`"),
      ...page,
    }),
    reply: z.object({ entries: z.array(auditSchema), next: z.string().nullable() }),
    async handle({ services, actor, query }) {
      const { entries, next } = await listAudit(services, actor, query);
      return {
        entries: entries.map((entry) => ({
          ...entry,
          id: String(entry.id),
          runId: entry.runId?.toString() ?? null,
        })),
        next,
      };
    },
  }),
  route({
    method: "get",
    path: "/v1/tokens",
    summary: "List the API tokens",
    reply: z.object({ tokens: z.array(tokenSchema) }),
    handle: async ({ services, actor }) => ({ tokens: await listTokens(services, actor) }),
  }),
  route({
    method: "post",
    path: "/v1/tokens",
    summary: "Make an API token; only this reply shows it",
    body: z.strictObject({
      name,
      scopes: z.array(z.enum(scopes)).min(1),
      project: name.optional().describe("It then deploys and runs only this project"),
      expiresAt: instant.optional(),
      why: reason,
    }),
    reply: tokenSchema.extend({ token: z.string() }),
    handle: ({ services, actor, body }) => createToken(services, actor, body),
  }),
  route({
    method: "delete",
    path: "/v1/tokens/:name",
    summary: "Revoke an API token",
    query: z.strictObject({ why: reason }),
    reply: tokenSchema,
    handle: ({ services, actor, params, query }) => revokeToken(services, actor, { ...params, ...query }),
  }),
  route({
    method: "post",
    path: "/v1/secrets/rotate",
    summary: "Encrypt every stored secret again under the current key",
    body: z.strictObject({ why: reason }),
    reply: z.object({
      resealed: z.number(),
      unopened: z.number().describe("Secrets that open with neither key"),
      unopenedRows: z.array(z.string()).describe("Where the first 100 of those are"),
    }),
    handle: ({ services, actor, body }) => rotateKey(services, actor, body),
  }),
];
