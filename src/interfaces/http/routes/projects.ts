import { z } from "zod";
import { submissionSchema } from "../../../definitions/files/submission.ts";
import { LIMITS } from "../../../model/limits.ts";
import type { Release } from "../../../model/release.ts";
import { deploy, diffProject, uploadFiles } from "../../../operations/projects/deploy.ts";
import { listProjects, listReleases, rollback } from "../../../operations/projects/releases.ts";
import { ARCHIVE_BYTES } from "../../../platform/archive/archive.ts";
import { name, page, reason } from "../fields.ts";
import { type Route, route } from "../route.ts";

const releaseId = z.int().min(1);
const names = z.array(z.string());
const rename = z.object({ from: z.string(), to: z.string() });

const releaseSchema = z.object({
  id: z.number(),
  project: z.string(),
  at: z.date(),
  by: z.string(),
  why: z.string().nullable(),
  files: z.string().nullable().describe("The SHA-256 of its archive; null if `start` registered it"),
  changes: z.object({
    added: names,
    changed: names,
    removed: names,
    rescheduled: names,
    renamed: z.array(rename).optional(),
  }),
  restores: z.number().nullable().describe("For a rollback: the release that it went back to"),
  restorable: z.boolean(),
});

export type ReleaseJson = z.output<typeof releaseSchema>;

function releaseJson(release: Release): ReleaseJson {
  const { id, project, registeredAt: at, deployedBy: by, why, files, changes, restores, versions } = release;
  return { id, project, at, by, why, files, changes, restores, restorable: versions !== null };
}

const planSchema = z.looseObject({
  changes: z.array(z.looseObject({ pipeline: z.string(), kind: z.enum(["added", "changed", "removed"]) })),
  touched: z.array(z.looseObject({ pipeline: z.string(), through: names })),
  pastSlots: z.record(z.string(), z.number()),
  likelyRenames: z.array(rename.extend({ pastSlots: z.number() })),
});

const proposal = {
  definitions: submissionSchema,
  takeOver: z
    .boolean()
    .optional()
    .describe("Moves pipelines of the same names here. To deploy with it takes `admin`"),
};

export const projectRoutes: Route[] = [
  route({
    method: "get",
    path: "/v1/projects",
    summary: "List each project's release in effect, and read the server's SIGNALBOX_ENV",
    reply: z.object({ environment: z.string(), projects: z.array(releaseSchema) }),
    handle: async ({ services, actor }) => ({
      environment: services.env.SIGNALBOX_ENV ?? "",
      projects: (await listProjects(services, actor)).map(releaseJson),
    }),
  }),
  route({
    method: "get",
    path: "/v1/releases",
    summary: "List releases, newest first",
    query: z.strictObject({ project: name.optional(), ...page }),
    reply: z.object({
      releases: z.array(releaseSchema.extend({ current: z.boolean() })),
      next: z.string().nullable(),
    }),
    async handle({ services, actor, query }) {
      const { releases, next } = await listReleases(services, actor, query);
      return { releases: releases.map((one) => ({ ...releaseJson(one), current: one.current })), next };
    },
  }),
  route({
    method: "post",
    path: "/v1/projects/:project/diff",
    summary: "See what a deploy would change, or why it would be refused",
    body: z.strictObject(proposal),
    limit: LIMITS.deployBytes,
    reply: planSchema,
    handle: ({ services, actor, params, body }) => diffProject(services, actor, { ...body, ...params }),
  }),
  route({
    method: "post",
    path: "/v1/projects/:project/files",
    summary: "Upload the files of a release, as a gzipped tar archive",
    upload: "application/gzip",
    limit: ARCHIVE_BYTES,
    reply: z.object({ files: z.string() }),
    handle: ({ services, actor, params, body }) =>
      uploadFiles(services, actor, { ...params, archive: body as Buffer }),
  }),
  route({
    method: "post",
    path: "/v1/projects/:project/releases",
    summary: "Deploy; send it again while the outcome is `preparing`",
    body: z.strictObject({
      ...proposal,
      files: z.string().max(64).describe("What the upload answered"),
      base: releaseId.nullable().optional().describe("Refuses unless this is still the release in effect"),
      yes: z.boolean().optional().describe("Allows it to remove pipelines and to start past slots"),
      why: reason,
    }),
    limit: LIMITS.deployBytes,
    reply: z.object({
      outcome: z.enum(["deployed", "unchanged", "preparing"]),
      release: releaseSchema.nullable(),
      plan: planSchema,
    }),
    async handle({ services, actor, params, body }) {
      const { release, ...result } = await deploy(services, actor, { ...body, ...params });
      return { ...result, release: release ? releaseJson(release) : null };
    },
  }),
  route({
    method: "post",
    path: "/v1/projects/:project/rollback",
    summary: "Go back to the release before, or to an earlier one",
    body: z.strictObject({
      to: releaseId.optional(),
      base: releaseId.optional().describe("Refuses unless this is still the release in effect"),
      why: reason,
    }),
    reply: releaseSchema,
    handle: ({ services, actor, params, body }) =>
      rollback(services, actor, { ...body, ...params }).then(releaseJson),
  }),
];
