import { promisify } from "node:util";
import { gzip } from "node:zlib";
import type { Request, Response } from "express";
import { z } from "zod";
import { Refusal } from "../../model/errors.ts";
import { hashOf } from "../../platform/outbox/enqueue.ts";
import { parseQuery } from "../http/input.ts";
import type { Look, View } from "./view.ts";

const WORTH_COMPRESSING = 4096;

/** All that a page shows: each view's address, as in `run?id=7`, with the tag of the answer that it already has. */
export const wanted = z.strictObject({
  views: z.array(z.tuple([z.string().max(2000), z.string().max(100)])).max(20),
});

async function answerOf(look: Look, views: View[], address: string): Promise<{ tag: string; json: string }> {
  const [name, search] = address.split("?");
  const found = views.find((one) => one.name === name);
  try {
    if (!found) throw new Refusal("not_found", "The console has no such view.");
    return await look.live.share(`view ${address}`, async (live) => {
      const query = parseQuery(found.query, Object.fromEntries(new URLSearchParams(search)));
      const data = JSON.stringify(await found.read({ ...look, live }, query));
      const tag = hashOf(data);
      return { tag, json: `{"tag":"${tag}","data":${data}}` };
    });
  } catch (error) {
    if (!(error instanceof Refusal)) look.services.log.error({ err: error, view: name }, "A view failed");
    const { code, message } =
      error instanceof Refusal
        ? error
        : { code: "internal", message: "Something went wrong in Signalbox. Its log has the cause." };
    const tag = hashOf(message);
    return { tag, json: JSON.stringify({ tag, error: { code, message } }) };
  }
}

/** An answer for each view in turn, or null where the page has it already. */
export async function readViews(look: Look, views: View[], asked: z.output<typeof wanted>): Promise<string> {
  const answers = asked.views.map(async ([address, had]) => {
    const { tag, json } = await answerOf(look, views, address);
    return tag === had ? "null" : json;
  });
  return `{"now":${look.services.clock.now().getTime()},"answers":[${(await Promise.all(answers)).join()}]}`;
}

export async function sendJson(request: Request, response: Response, json: string): Promise<void> {
  response.type("json");
  if (json.length < WORTH_COMPRESSING || !request.acceptsEncodings("gzip")) return void response.end(json);
  response.set("Content-Encoding", "gzip").end(await promisify(gzip)(json, { level: 1 }));
}
