import { pipeline } from "node:stream/promises";
import { Router } from "express";
import { z } from "zod";
import { LOG_BLOCK, type LogAsked, type Matches } from "../../model/console.ts";
import type { Actor } from "../../model/permissions.ts";
import { logFileName, openLog } from "../../operations/runs/logs.ts";
import type { Services } from "../../services.ts";
import { count, name } from "../http/fields.ts";
import { parseBody, parseQuery } from "../http/input.ts";
import { view, type View } from "./view.ts";

const MOST_MATCHES = 1000;

const whole = z.coerce.number().int().min(1).max(1e15);
const which = z.object({ run: whole, task: name, generation: count.optional(), attempt: count.optional() });
const search = which.extend({ text: name, from: whole });

function open(services: Services, actor: Actor, { run, ...rest }: LogAsked): ReturnType<typeof openLog> {
  return openLog(services, actor, { runId: run, ...rest });
}

export const logViews: View[] = [
  view("log", which, async ({ services, actor, live }, asked) => {
    live.watch(`run:${asked.run}`);
    const { found } = await open(services, actor, asked);
    const { task, item, generation, attempt, attempts, bytes, lineCount, running, error } = found;
    if (running) live.watch("always");
    return { task, item, generation, attempt, attempts, bytes, lineCount, running, error };
  }),
  view("lines", which.extend({ from: whole }), async ({ services, actor, live }, { from, ...asked }) => {
    const { found, log } = await open(services, actor, asked);
    if (found.running && found.lineCount < from + LOG_BLOCK) live.watch("always");
    return (await log.lines({ from, limit: LOG_BLOCK })).lines.map(({ text }) => text);
  }),
];

/** Searches and downloads read the whole log, so they are done once when asked, and not kept up to date. */
export function logsRouter(services: Services): Router {
  return Router()
    .post("/search", async (request, response) => {
      const { text, from, ...asked } = parseBody(search, request.body) as z.output<typeof search>;
      const { found, log } = await open(services, response.locals.actor, asked);
      const { lines, next } = await log.lines({ from, limit: MOST_MATCHES, grep: text });
      response.json({
        lines: lines.map(({ number }) => number),
        more: next <= found.lineCount,
      } satisfies Matches);
    })
    .get("/file", async (request, response) => {
      const asked = parseQuery(which, request.query) as z.output<typeof which>;
      const { found, log } = await open(services, response.locals.actor, asked);
      response.attachment(logFileName(found)).type("text/plain");
      // By now the reply has begun, so a failure can only break it off.
      await pipeline(log.stream(), response).catch((err: unknown) =>
        services.log.debug({ err }, "A log's download was broken off"),
      );
    });
}
