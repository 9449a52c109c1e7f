import express, { type Router } from "express";
import { z } from "zod";
import { filePayload } from "../payloads.ts";
import { SlackError } from "../faults.ts";
import type { SlackState } from "../state.ts";
import { BOT_USER_ID } from "../workspace.ts";
import { destination } from "./chat.ts";
import { type Method, method, TIER } from "./method.ts";

const writing = { scope: "files:write", perMinute: TIER[4] };
const optional = z.string().optional();
const completion = {
  files: z.array(z.object({ id: z.string(), title: optional })).min(1),
  channel_id: optional,
  thread_ts: optional,
  initial_comment: optional,
  blocks: z.unknown().optional(),
};

export const fileMethods: Record<string, Method> = {
  "files.getUploadURLExternal": method(
    writing,
    { filename: z.string(), length: z.coerce.number().positive() },
    ({ workspace, origin }, { filename: name }) => {
      if (workspace.rules.uploadsDisabled) throw new SlackError("file_uploads_disabled");
      const { id } = workspace.addFile({ name, title: name, user: BOT_USER_ID, complete: false });
      return { file_id: id, upload_url: `${origin}/upload/${id}` };
    },
  ),

  "files.completeUploadExternal": method(writing, completion, (state, args) => {
    // Unlike a message, a file needs a conversation's id, and the app must be in it.
    const channel = args.channel_id && destination(state, state.workspace.channelForApp(args.channel_id).id);
    if (channel && channel.botIsMember === false) throw new SlackError("not_in_channel");
    for (const { id, title } of args.files) {
      const file = state.workspace.file(id);
      if (!file.bytes || file.complete) throw new SlackError("file_not_found");
      const readyAt = Date.now() + state.workspace.rules.uploadMs;
      Object.assign(file, { complete: true, readyAt, title: title ?? file.title });
    }
    const files = args.files.map(({ id }) => id);
    if (channel) {
      const content = { text: args.initial_comment, blocks: args.blocks };
      state.messages.post({ channel: channel.id, thread_ts: args.thread_ts, files }, content);
    }
    return { files: files.map((id) => filePayload(state, id)) };
  }),

  "files.delete": method({ ...writing, perMinute: TIER[3] }, { file: z.string() }, (state, { file }) => {
    if (state.workspace.file(file).user !== BOT_USER_ID) throw new SlackError("cant_delete_file");
    for (const share of state.messages.all.filter(({ files }) => files?.includes(file)))
      share.files = share.files!.filter((id) => id !== file);
    for (const emptied of state.messages.all.filter(({ files, text }) => files?.length === 0 && !text))
      state.messages.remove(emptied);
    state.workspace.files.delete(file);
    return {};
  }),

  "files.info": method({ scope: "files:read", perMinute: TIER[4] }, { file: z.string() }, (state, args) => ({
    file: filePayload(state, args.file),
  })),
};

/** The two addresses that carry a file's bytes. */
export function fileTransfers({ workspace, app, origin }: SlackState): Router {
  const router = express.Router();

  router.post("/upload/:id", express.raw({ type: () => true, limit: "50mb" }), async (request, response) => {
    const file = workspace.files.get(request.params.id);
    if (!file || file.complete) return void response.sendStatus(404);
    file.bytes = request.body as Buffer;
    if (request.is("multipart")) {
      const headers = { "content-type": request.get("content-type") ?? "" };
      const form = await new Request(origin, { method: "POST", headers, body: file.bytes }).formData();
      file.bytes = Buffer.from(await new Response(form.get("body")).arrayBuffer());
    }
    response.send(`OK - ${file.bytes.length}`);
  });

  router.get("/files/:id/:name", (request, response) => {
    const file = workspace.files.get(request.params.id);
    // Without a token that may read files, Slack answers with its sign-in page and a 200.
    if (request.get("authorization") !== `Bearer ${app.botToken}` || !app.scopes.includes("files:read"))
      return void response.type("html").send("<!doctype html><title>Sign in</title>");
    if (!file?.bytes) return void response.sendStatus(404);
    response.attachment(file.name).send(file.bytes);
  });

  return router;
}
