import { z } from "zod";
import { Refusal } from "../../../model/errors.ts";
import { type Beat, BEAT_STATUSES } from "../../../model/runs/heartbeat.ts";
import { makePingSecret, postBeat, postPing } from "../../../operations/runs/heartbeats.ts";
import { below } from "../../../platform/http-client.ts";
import { name } from "../fields.ts";
import { type Route, route } from "../route.ts";

const PING_PATH = "/v1/ping";
const SECONDS_IN_YEAR = 366 * 86_400;

const execution = {
  partition: name.optional(),
  id: name.optional().describe("Names one execution: its end finds its start, and a repeat changes nothing"),
  seconds: z.coerce.number().min(0).max(SECONDS_IN_YEAR).optional().describe("How long it has run"),
};

const reply = z.object({ runId: z.string(), duplicate: z.boolean() });

function replyOf({ runId, duplicate }: { runId: number; duplicate: boolean }): z.infer<typeof reply> {
  return { runId: String(runId), duplicate };
}

function readSignal(signal = "0"): Pick<Beat, "status" | "exitCode"> {
  if (signal === "start") return { status: "started" };
  if (signal === "fail") return { status: "failed" };
  if (/^\d{1,9}$/.test(signal)) return { status: +signal === 0 ? "succeeded" : "failed", exitCode: +signal };
  throw new Refusal("not_found", "After a ping address comes /start, /fail, an exit code, or nothing.");
}

const ping = (method: "get" | "post", path: string, summary: string): Route =>
  route({
    method,
    path,
    summary,
    open: true,
    query: z.strictObject(execution),
    ...(method === "post" && { upload: "text/plain" }),
    reply,
    async handle({ services, params, query, body }) {
      const { secret, signal } = params as { secret: string; signal?: string };
      const log = (body as Buffer | undefined)?.toString();
      return replyOf(await postPing(services, secret, { ...query, ...readSignal(signal), log }));
    },
  });

export const heartbeatRoutes: Route[] = [
  route({
    method: "post",
    path: "/v1/heartbeats/:name",
    summary: "Report on a job that runs elsewhere; an empty body means that it succeeded",
    body: z.strictObject({
      status: z.enum(BEAT_STATUSES).optional(),
      log: z.string().optional(),
      exitCode: z.int32().optional(),
      ...execution,
    }),
    reply,
    async handle({ services, actor, params, body }) {
      const status = body.status ?? (body.exitCode ? "failed" : "succeeded");
      return replyOf(await postBeat(services, actor, params.name, { ...body, status }));
    },
  }),
  route({
    method: "post",
    path: "/v1/heartbeats/:name/address",
    summary: "Make the pipeline's secret ping address, which is shown once",
    body: z.strictObject({ replace: z.boolean().default(false) }),
    reply: z.object({ path: z.string(), url: z.string().nullable().describe("Under SIGNALBOX_PUBLIC_URL") }),
    async handle({ services, actor, params, body }) {
      const path = `${PING_PATH}/${await makePingSecret(services, actor, params.name, body.replace)}`;
      const base = services.env.SIGNALBOX_PUBLIC_URL;
      return { path, url: base ? below(base, path).href : null };
    },
  }),
  ping("get", `${PING_PATH}/:secret`, "Report a success, with no token"),
  ping("post", `${PING_PATH}/:secret`, "Report a success, with the body as its log"),
  ping("get", `${PING_PATH}/:secret/:signal`, "Report start, fail or an exit code, with no token"),
  ping(
    "post",
    `${PING_PATH}/:secret/:signal`,
    "Report start, fail or an exit code, with the body as its log",
  ),
];
