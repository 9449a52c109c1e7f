import { setTimeout as sleep } from "node:timers/promises";
import { type Allowance, type Arguments, SlackError } from "./faults.ts";
import { requireScope } from "./installation.ts";
import { chatMethods } from "./methods/chat.ts";
import { conversationMethods } from "./methods/conversations.ts";
import { fileMethods } from "./methods/files.ts";
import { identityMethods } from "./methods/identity.ts";
import type { Method } from "./methods/method.ts";
import { viewMethods } from "./methods/views.ts";
import type { Payload } from "./payloads.ts";
import type { Call, SlackState } from "./state.ts";
import { directChannelId, found } from "./workspace.ts";
import express, { type Request, type Response, type Router } from "express";

const METHODS = new Map<string, Method>(
  [chatMethods, viewMethods, conversationMethods, identityMethods, fileMethods].flatMap(Object.entries),
);
const NESTED_ARGUMENTS = ["blocks", "view", "metadata", "files"];

class RateLimited extends SlackError {
  readonly seconds: number;

  constructor(seconds: number) {
    super("ratelimited");
    this.seconds = seconds;
  }
}

/** A form carries nested values as JSON. What does not parse stays text, for the method to refuse. */
function argumentsOf(request: Request): Arguments {
  const args: Arguments = { ...request.query, ...(request.body as Arguments) };
  for (const name of NESTED_ARGUMENTS) {
    try {
      if (typeof args[name] === "string") args[name] = JSON.parse(args[name]);
    } catch {
      continue;
    }
  }
  return args;
}

function authorise({ app }: SlackState, method: Method, token: unknown): void {
  if (method.token === "none") return;
  if (!token) throw new SlackError("not_authed");
  if (token !== app.botToken && token !== app.appToken) throw new SlackError("invalid_auth");
  if ((token === app.appToken) !== (method.token === "app")) throw new SlackError("not_allowed_token_type");
  if (method.scope) requireScope(app, method.scope);
}

function allowancesOf(name: string, { perMinute }: Method, args: Arguments): Allowance[] {
  const allowances = perMinute ? [{ key: name, calls: perMinute, perMs: 60_000 }] : [];
  // "About one a second" in a channel: counted over three seconds, so that jitter is not refused.
  if (name === "chat.postMessage")
    allowances.push({ key: `post ${directChannelId(String(args.channel))}`, calls: 3, perMs: 3000 });
  return allowances;
}

function refuse(response: Response, refusal: SlackError, status: number): void {
  if (refusal instanceof RateLimited) response.status(429).set("retry-after", String(refusal.seconds));
  else response.status(status);
  const { code, details } = refusal;
  const explained = { errors: details, response_metadata: { messages: details } };
  response.json({
    ok: false,
    error: code,
    ...(code === "missing_scope" ? { needed: details[0] } : details.length > 0 && explained),
  });
}

/** Records one call and answers it, unless a test has asked for it to fail. */
async function serve(
  state: SlackState,
  method: string,
  args: Arguments,
  response: Response,
  run: () => Payload,
): Promise<void> {
  const fault = state.faults.take(method, args);
  const call: Call = { method, args, at: new Date(state.now()), status: 0 };
  state.calls.push(call);
  if (fault && "delayMs" in fault) await sleep(fault.delayMs);
  else if (fault) call.injected = true;
  try {
    if (fault && "disconnect" in fault) return void response.destroy();
    if (fault && "rateLimit" in fault) throw new RateLimited(fault.rateLimit);
    if (fault && "error" in fault) throw new SlackError(fault.error);
    if (fault && "status" in fault) response.sendStatus(fault.status);
    else {
      const result = run();
      if (fault && "loseReply" in fault) return void response.destroy();
      response.json({ ok: true, ...result });
    }
  } catch (error) {
    if (!(error instanceof SlackError)) throw error;
    Object.assign(call, { error: error.code, details: error.details });
    refuse(response, error, method === "response_url" ? 404 : 200);
  }
  call.status = response.statusCode;
}

export function webApi(state: SlackState): Router {
  const router = express.Router();
  const bodies = [express.urlencoded({ limit: "2mb" }), express.json({ limit: "2mb" })];

  router.all("/api/:method", ...bodies, async (request, response) => {
    const name = request.params.method;
    const { token, ...args } = argumentsOf(request);
    await serve(state, name, args, response, () => {
      const method = found(METHODS.get(name), "unknown_method");
      authorise(state, method, request.get("authorization")?.replace(/^Bearer /, "") ?? token);
      response.set("x-oauth-scopes", state.app.scopes.join(","));
      const wait = state.limits.admit(allowancesOf(name, method, args));
      if (wait > 0) throw new RateLimited(wait);
      return method.run(state, args);
    });
  });

  router.post("/respond/:id", ...bodies, async (request, response) => {
    const body = argumentsOf(request);
    await serve(state, "response_url", body, response, () => {
      state.responseUrls.use(request.params.id, body);
      return {};
    });
  });

  return router;
}
