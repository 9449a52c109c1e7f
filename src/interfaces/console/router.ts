import express, { type Request, type RequestHandler, Router } from "express";
import { z } from "zod";
import { suffixed } from "../../../blocks/environment.ts";
import type { Session, SignInHelp } from "../../model/console.ts";
import { Refusal } from "../../model/errors.ts";
import { partitionWord } from "../../model/partition.ts";
import { type Actor, actorKey, SYSTEM } from "../../model/permissions.ts";
import { pulseAfter } from "../../operations/console/pulse.ts";
import { nameOf } from "../../operations/console/shown.ts";
import { signIn, startSession } from "../../operations/console/sign-in.ts";
import { directoryOf } from "../../platform/slack/directory.ts";
import type { Services } from "../../services.ts";
import { sendError } from "../http/errors.ts";
import { parseBody } from "../http/input.ts";
import { filesRouter } from "./files.ts";
import { Live } from "./live.ts";
import { logsRouter, logViews } from "./logs.ts";
import { readViews, sendJson, wanted } from "./read.ts";
import { selection, sendPreview } from "./rerun.ts";
import { Sessions } from "./sessions.ts";
import { coreViews } from "./views.ts";

export interface ConsoleOptions {
  /** The same services on connections of their own, so that no page can keep the scheduler waiting. */
  reader: Services;
  /** Whom a visitor on this machine may sign in as without a link, if anyone. */
  sandboxUser: () => string | undefined;
}

function policy(imageOrigins: string[]): string {
  return [
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "font-src 'self'",
    "connect-src 'self'",
    ["img-src 'self' data:", ...imageOrigins].join(" "),
    "base-uri 'self'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
  ].join("; ");
}

/** Another site's page cannot send JSON without asking first, and nothing here says yes. */
const onlyJson: RequestHandler = (request, response, next) => {
  if (request.method !== "POST" || request.is("application/json")) return next();
  sendError(response, "invalid", 'Send "Content-Type: application/json".');
};

/** The host name matters too: another site can make its own name lead to this machine. */
function isFromThisMachine({ socket, hostname }: Request): boolean {
  const loopback = /^(localhost|(::ffff:)?127\.0\.0\.1|\[?::1\]?)$/;
  return loopback.test(socket.remoteAddress ?? "") && loopback.test(hostname);
}

export async function consoleRouter(
  services: Services,
  { reader, sandboxUser }: ConsoleOptions,
): Promise<Router> {
  const parts = await Promise.all(services.extensions.map((extension) => extension.console()));
  const views = [...coreViews, ...logViews, ...parts.flatMap((part) => part.views)];
  const sessions = new Sessions(services, (await reader.engine.catalog()).installation);
  const live = new Live((before, runs) => pulseAfter(reader, SYSTEM, before, runs));
  const oneClickUser = (request: Request): string | undefined =>
    isFromThisMachine(request) ? sandboxUser() : undefined;

  const api = Router().use(onlyJson, express.text({ type: "application/json", limit: "256kb" }));
  api.get("/sign-in", (request, response) => {
    const command = `/${suffixed("pipelines", services.project.settings.slack.suffix)} console`;
    response.json({ command, oneClick: Boolean(oneClickUser(request)) } satisfies SignInHelp);
  });
  api.post("/sign-in", async (request, response) => {
    const body = z.strictObject({ secret: z.string().max(100).default("") });
    const { secret } = parseBody(body, request.body) as z.output<typeof body>;
    const user = !secret && oneClickUser(request);
    const session = user
      ? await startSession(services, await directoryOf(services).actor(user))
      : await signIn(services, secret);
    sessions.begin(request, response, session);
    response.json({});
  });
  api.post("/sign-out", async (request, response) => {
    await sessions.end(request, response);
    response.json({});
  });

  api.use(async (request, response, next) => {
    response.locals.actor = await sessions.actorOf(request);
    if (response.locals.actor) return next();
    sendError(response, "unauthorized", "Sign in to see this.");
  });
  api.get("/session", async (_request, response) => {
    const actor: Actor = response.locals.actor;
    response.json({
      name: await nameOf(services, actorKey(actor)),
      inSlack: actor.kind === "slack",
      now: services.clock.now().getTime(),
      environment: services.project.settings.slack.suffix ?? null,
      partitionWord: partitionWord(),
      extensions: services.extensions.map(({ name, title }) => ({ name, title })),
    } satisfies Session);
  });
  api.post("/read", async (request, response) => {
    const asked = parseBody(wanted, request.body) as z.output<typeof wanted>;
    const look = { services: reader, actor: response.locals.actor, live: await live.begin() };
    await sendJson(request, response, await readViews(look, views, asked));
  });
  api.use("/log", logsRouter(reader));
  api.post("/preview", async (request, response) => {
    const asked = parseBody(selection, request.body) as z.output<typeof selection>;
    await sendPreview(services, response.locals.actor, asked);
    response.json({});
  });
  api.use(() => Promise.reject(new Refusal("not_found", "There is no such call.")));

  return Router()
    .use((_request, response, next) => {
      const origins = parts.flatMap((part) => part.imageOrigins(services.project.settings));
      response.set({
        "Content-Security-Policy": policy(origins),
        "X-Content-Type-Options": "nosniff",
        "Cross-Origin-Resource-Policy": "same-origin",
        "Referrer-Policy": "strict-origin",
        "Cache-Control": "no-store",
      });
      next();
    })
    .use("/api", api)
    .use(filesRouter(services.extensions.map(({ name }) => name)));
}
