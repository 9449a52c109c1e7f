import { z } from "zod";
import { logFileName, type LoggedAttempt, openLog } from "../../../operations/runs/logs.ts";
import { count, name } from "../fields.ts";
import { runIdOf, runJson, runSchema } from "../run-json.ts";
import { type Call, Download, type Route, route } from "../route.ts";

const which = z.strictObject({
  task: name.optional(),
  generation: count.optional(),
  attempt: count.optional(),
});

const attemptSchema = z.object({
  run: runSchema,
  task: z.string(),
  item: z.string().nullable().describe("What the task is for, if it is an item of a map"),
  generation: z.number(),
  attempt: z.number(),
  attempts: z.number(),
  bytes: z.number(),
  lineCount: z.number(),
  running: z.boolean().describe("The attempt may still write more"),
  finished: z.boolean().describe("The task has ended, so no attempt follows in this generation"),
  error: z.string().nullable(),
  link: z.string().nullable(),
  tasks: z.array(z.string()),
});

const attemptJson = (found: LoggedAttempt): z.infer<typeof attemptSchema> => ({
  ...found,
  run: runJson(found.run),
});

function open({
  services,
  actor,
  params,
  query: { task, generation, attempt },
}: Call<"/:id", z.infer<typeof which>>): ReturnType<typeof openLog> {
  return openLog(services, actor, { runId: runIdOf(params.id), task, generation, attempt });
}

export const logRoutes: Route[] = [
  route({
    method: "get",
    path: "/v1/runs/:id/logs",
    summary: "Read one attempt's log; by default that of the task which failed",
    query: which.extend({
      offset: z.coerce
        .number()
        .int()
        .min(0)
        .optional()
        .describe("Give a page from this byte on. Without it, a log over 1 MiB has its middle left out"),
    }),
    reply: attemptSchema.extend({
      text: z.string(),
      next: z.number().describe("The offset of what follows"),
    }),
    async handle(call) {
      const { found, log } = await open(call);
      const { offset } = call.query;
      const page =
        offset === undefined ? { text: await log.excerpt(), next: log.bytes } : await log.page(offset);
      return { ...attemptJson(found), ...page };
    },
  }),
  route({
    method: "get",
    path: "/v1/runs/:id/logs/lines",
    summary: "Read a log's lines by number, or search them",
    query: which.extend({
      from: z.coerce.number().int().min(1).default(1).describe("A line's number"),
      limit: z.coerce.number().int().min(1).max(10_000).default(1000),
      grep: z.string().min(1).max(1000).optional().describe("Only lines with this text, in any letter case"),
    }),
    reply: attemptSchema.extend({
      lines: z.array(z.object({ number: z.number(), text: z.string() })),
      next: z.number().describe("The line to go on from"),
    }),
    async handle(call) {
      const { found, log } = await open(call);
      return { ...attemptJson(found), ...(await log.lines({ ...call.query, endedOnly: found.running })) };
    },
  }),
  route({
    method: "get",
    path: "/v1/runs/:id/logs/file",
    summary: "Download a whole log as text",
    query: which,
    async handle(call) {
      const { found, log } = await open(call);
      return new Download("text/plain", log.stream(), logFileName(found));
    },
  }),
];
