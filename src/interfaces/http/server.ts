import { once } from "node:events";
import { createServer, IncomingMessage, type Server, ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { pipeline } from "node:stream/promises";
import express, { type Express, type RequestHandler, type Response, type Router } from "express";
import { tokenChecker } from "../../operations/access/credentials.ts";
import { type Actor, scopesWith } from "../../model/permissions.ts";
import { SECOND } from "../../model/clock.ts";
import { Refusal } from "../../model/errors.ts";
import { sendJson } from "./send-json.ts";
import { LIMITS } from "../../model/limits.ts";
import { didYouMean } from "../../model/text/suggest.ts";
import type { Services } from "../../services.ts";
import { errorHandler, sendError } from "./errors.ts";
import { type Health, healthRouter } from "./health.ts";
import { parseBody, parseQuery } from "./input.ts";
import { openApiDocument } from "./openapi.ts";
import { Download, type Route } from "./route.ts";
import { accessRoutes } from "./routes/access.ts";
import { alertRoutes } from "./routes/alerts.ts";
import { controlRoutes } from "./routes/control.ts";
import { jobRoutes } from "./routes/jobs.ts";
import { logRoutes } from "./routes/logs.ts";
import { pipelineRoutes } from "./routes/pipelines.ts";
import { projectRoutes } from "./routes/projects.ts";
import { reportRoutes } from "./routes/reports.ts";
import { runRoutes } from "./routes/runs.ts";
import type { Extension } from "../extension.ts";
import { DEFAULT_PORT } from "../../platform/environment.ts";
import { mountConsole } from "../console/mount.ts";

/** Longer than load balancers keep theirs, so that they never reuse a connection we have just closed. */
const KEEP_ALIVE = 65 * SECOND;
const REQUESTS_FINISH_WITHIN = 5 * SECOND;

const NOBODY: Actor = { kind: "slack", id: "", groups: [], standing: "outsider" };

/** By their heading in the OpenAPI document. Express tries them in order, so the busiest come first. */
export async function routesWith(extensions: Extension[]): Promise<Record<string, Route[]>> {
  const added = await Promise.all(extensions.map(async (one) => [one.title, await one.routes()] as const));
  return {
    Runs: [...runRoutes, ...logRoutes],
    Pipelines: pipelineRoutes,
    "Events, partitions and pauses": controlRoutes,
    ...Object.fromEntries(added),
    Projects: projectRoutes,
    Alerts: alertRoutes,
    Reports: reportRoutes(),
    Jobs: jobRoutes,
    Access: accessRoutes(scopesWith(extensions[0]?.partitionSet)),
  };
}

export interface HttpServer {
  url: string;
  close(): Promise<void>;
}

export async function startHttp(
  services: Services,
  { slackRouter, health }: { slackRouter?: Router | undefined; health: () => Promise<Health> },
): Promise<HttpServer> {
  const app = express().disable("x-powered-by").disable("etag");
  const routes = await routesWith(services.extensions);
  const authenticate = authenticator(services);
  // First, since each open page asks every second.
  const webConsole = mountConsole(services);
  app.use("/console", webConsole.handler);
  for (const route of Object.values(routes).flat()) {
    // Whatever the Content-Type: `curl -d` labels JSON as a form.
    const anyType = { type: (): boolean => true, limit: route.limit ?? LIMITS.requestBytes };
    const reader = route.upload ? [express.raw(anyType)] : route.body ? [express.text(anyType)] : [];
    app[route.method](route.path, ...(route.open ? [] : [authenticate]), ...reader, handler(services, route));
  }
  app.use(healthRouter(health));
  app.get("/v1/openapi.json", (_request, response) => response.json(openApiDocument(routes)));
  if (slackRouter) app.use(slackRouter);
  app.use("/v1", authenticate);
  app.use(unknownCall(Object.values(routes).flat()));
  app.use(errorHandler(services.log));

  const server = serverFor(app);
  const host = services.env.HOST || "127.0.0.1";
  const wanted = services.env.PORT || DEFAULT_PORT;
  try {
    await once(server.listen(Number(wanted), host), "listening");
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    const cause = code === "EADDRINUSE" ? "another program is using that port" : message;
    throw new Refusal(
      "conflict",
      `Cannot listen on ${host}:${wanted}: ${cause}. Set PORT or HOST to another.`,
    );
  }
  const { address, port } = server.address() as AddressInfo;
  const reachable = ["0.0.0.0", "::"].includes(address) ? "127.0.0.1" : address;
  return {
    url: `http://${reachable.includes(":") ? `[${reachable}]` : reachable}:${port}`,
    async close() {
      const closed = new Promise((resolve) => server.close(resolve));
      // A kept-alive connection outlives its last request, so each is closed as it falls idle.
      const sweep = setInterval(() => server.closeIdleConnections(), 20);
      const cutOff = setTimeout(() => server.closeAllConnections(), REQUESTS_FINISH_WITHIN);
      await closed;
      clearInterval(sweep);
      clearTimeout(cutOff);
      await webConsole.close();
    },
  };
}

/** Express changes the prototype of each request and response, which is slow unless they have the right one already. */
function serverFor(app: Express): Server {
  class Request extends IncomingMessage {}
  class Reply extends ServerResponse {}
  app.request = Object.setPrototypeOf(Request.prototype, app.request) as Express["request"];
  app.response = Object.setPrototypeOf(Reply.prototype, app.response) as Express["response"];
  const kinds = { IncomingMessage: Request, ServerResponse: Reply as typeof ServerResponse };
  return createServer({ keepAliveTimeout: KEEP_ALIVE, ...kinds }, app);
}

function authenticator(services: Services): RequestHandler {
  const check = tokenChecker(services);
  return async (request, response, next) => {
    const token = /^Bearer +(\S+)$/i.exec(request.headers.authorization ?? "")?.[1];
    if (!token)
      return sendError(response, "unauthorized", 'Send an API token as "Authorization: Bearer <token>".');
    response.locals.actor = await check(token);
    if (response.locals.actor) return next();
    sendError(response, "unauthorized", "This API token is unknown, expired or revoked.");
  };
}

function handler(services: Services, route: Route): RequestHandler {
  return async (request, response) => {
    const result = await route.handle({
      services,
      actor: response.locals.actor ?? NOBODY,
      params: request.params,
      header: (name) => request.get(name),
      query: route.query ? parseQuery(route.query, request.query) : {},
      body: route.upload
        ? (request.body ?? Buffer.alloc(0))
        : route.body && parseBody(route.body, request.body),
    });
    if (result instanceof Download) await sendDownload(response, result);
    else await sendJson(response, result ?? {});
  };
}

async function sendDownload(response: Response, { mediaType, content, fileName }: Download): Promise<void> {
  if (fileName) response.attachment(fileName);
  response.type(mediaType);
  if (typeof content === "string" || Buffer.isBuffer(content)) response.send(content);
  // A failure half-way cuts the connection, which is all that can still tell the caller.
  else await pipeline(content, response).catch(() => {});
}

const unknownCall =
  (all: Route[]): RequestHandler =>
  (request, response) => {
    const methods = all
      .filter(({ path }) => new RegExp(`^${path.replace(/:\w+/g, "[^/]+")}/?$`).test(request.path))
      .map(({ method }) => method.toUpperCase());
    if (methods.length > 0) {
      response.set("Allow", methods.join(", "));
      return sendError(response, "method_not_allowed", `This path takes ${methods.join(" or ")}.`);
    }
    const paths = all.map(({ path }) => path);
    const hint = didYouMean(request.path, paths) || " /v1/openapi.json lists the calls.";
    sendError(response, "not_found", `There is no such call.${hint}`);
  };
