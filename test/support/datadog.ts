import { once } from "node:events";
import type { AddressInfo, Socket } from "node:net";
import express from "express";
import { type Clock, systemClock } from "../../src/model/clock.ts";

type Fault = { status: number } | "hang" | "lose-reply";
type Stored = { metric: string; type: string; tags: string[]; second: number; value: number };

const WEBHOOK_VARIABLE =
  /^(ALERT_(CYCLE_KEY|ID|METRIC|PRIORITY|QUERY|SCOPE|STATUS|TITLE|TRANSITION|TYPE)|EVENT_(MSG|TITLE|TYPE)|AGGREG_KEY|DATE|HOSTNAME|ID|LAST_UPDATED|LINK|TAGS|TEXT_ONLY_MSG)$/;
const TAG = /^\p{L}[\p{L}\p{N}_:./-]{0,199}$/u;

/** A Datadog on loopback with the documented limits: payload size, point age, event size, and last write wins. */
export async function startDatadog({ clock = systemClock }: { clock?: Clock } = {}) {
  const points = new Map<string, Stored>();
  const state = {
    /** Submissions that the real service would refuse, drop or rewrite. */
    violations: [] as string[],
    events: [] as any[],
    dashboards: [] as any[],
    monitors: [] as any[],
    webhooks: new Map<string, any>(),
    variables: new Map<string, any>(),
    requests: 0,
    fault: undefined as Fault | undefined,
    /** The fault is for this path alone. */
    faultyPath: undefined as string | undefined,
  };
  const age = (second: number) => clock.now().getTime() / 1000 - second;
  const hanging: Socket[] = [];
  const app = express();
  const refuse = (response: express.Response, status: number, why: string) => {
    state.violations.push(why);
    response.status(status).json({ errors: [why] });
  };

  app.use((request, response, next) => {
    state.requests++;
    const needsAppKey = /dashboard|monitor|webhooks/.test(request.path);
    if (request.get("dd-api-key") !== "dummy-api-key")
      return void response.status(403).json({ errors: ["Forbidden"] });
    if (needsAppKey && request.get("dd-application-key") !== "dummy-app-key") {
      return void response.status(403).json({ errors: ["Forbidden"] });
    }
    if (Number(request.get("content-length")) > 3_200_000) return refuse(response, 413, "Payload too large");
    const fault = (state.faultyPath ?? request.path) === request.path ? state.fault : undefined;
    if (fault === "hang") return void hanging.push(request.socket);
    if (fault === "lose-reply") response.json = () => (request.socket.destroy(), response);
    else if (fault) return void response.status(fault.status).json({ errors: ["Unavailable"] });
    next();
  });
  app.use(express.json({ type: () => true, limit: 62_914_560 }));

  app.get("/api/v1/validate", (_request, response) => void response.json({ valid: true }));
  app.post("/api/v1/series", (request, response) => {
    for (const { metric, type, interval, host, tags = [], points: sent } of request.body.series) {
      if (!/^[a-z][\w.]{0,199}$/i.test(metric)) return refuse(response, 400, `Bad name ${metric}`);
      if (type === "count" && !interval) return refuse(response, 400, `${metric} has no interval`);
      const bad = tags.find(
        (tag: string) => !TAG.test(tag) || tag !== tag.toLowerCase() || tag.endsWith(":"),
      );
      if (bad) return refuse(response, 400, `Bad tag ${bad}`);
      for (const [second, value] of sent) {
        if (typeof value !== "number") return refuse(response, 400, `${metric} has no value`);
        // The real service accepts these and then drops them.
        if (age(second) > 3600 || age(second) < -600) state.violations.push(`${metric} is out of time`);
        else
          points.set([metric, host, second, ...tags.toSorted()].join(), {
            metric,
            type,
            tags,
            second,
            value,
          });
      }
    }
    response.status(202).json({ status: "ok" });
  });
  app.post("/api/v1/events", ({ body }, response) => {
    if (body.text.length > 4000 || body.aggregation_key?.length > 100)
      return refuse(response, 400, "Event too long");
    if (age(body.date_happened) > 18 * 3600) return refuse(response, 400, "Event too old");
    state.events.push(body);
    response.status(202).json({ status: "ok" });
  });

  app.get("/api/v1/dashboard", (_request, response) => {
    response.json({ dashboards: state.dashboards.map(({ id, title }) => ({ id, title })) });
  });
  app.get("/api/v1/monitor", (request, response) => {
    response.json(state.monitors.filter(({ tags }) => tags.includes(request.query.monitor_tags)));
  });
  app.use("/api/v1/dashboard", ({ body }, response, next) => {
    const freeOnly = /"type":"(event_stream|event_timeline)"/.exec(JSON.stringify(body ?? {}))?.[1];
    if (freeOnly && body.layout_type !== "free") refuse(response, 400, `${freeOnly} needs a free layout`);
    else next();
  });
  for (const [path, list, idOf] of [
    ["dashboard", state.dashboards, String],
    ["monitor", state.monitors, Number],
  ] as const) {
    app.post(`/api/v1/${path}`, ({ body }, response) => {
      response.json((list[list.length] = { ...body, id: idOf(list.length) }));
    });
    app.put(`/api/v1/${path}/:id`, ({ body, params }, response) => {
      response.json((list[Number(params.id)] = { ...body, id: idOf(params.id) }));
    });
  }

  for (const [path, kept, required] of [
    ["webhooks", state.webhooks, ["name", "url"]],
    ["custom-variables", state.variables, ["name", "value", "is_secret"]],
  ] as const) {
    const base = `/api/v1/integration/webhooks/configuration/${path}`;
    const save = ({ body, method }: express.Request, response: express.Response) => {
      if (required.some((field) => body[field] === undefined))
        return refuse(response, 400, "A field is missing");
      if (method === "POST" && kept.has(body.name)) return refuse(response, 400, `${body.name} exists`);
      kept.set(body.name, body);
      response.json(body);
    };
    app.post(base, save);
    app.use(`${base}/:name`, ({ params }, response, next) =>
      kept.has(params.name!) ? next() : void response.status(404).json({ errors: ["Not found"] }),
    );
    app.put(`${base}/:name`, save);
    app.get(`${base}/:name`, ({ params }, response) => void response.json(kept.get(params.name!)));
  }

  const server = app.listen(0, "127.0.0.1");
  await once(server, "listening");
  const matching = (metric: string, tags: string[]) =>
    [...points.values()].filter(
      (point) => point.metric === metric && tags.every((tag) => point.tags.includes(tag)),
    );

  return Object.assign(state, {
    env: {
      DD_API_KEY: "dummy-api-key",
      DD_APP_KEY: "dummy-app-key",
      DD_URL: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    },
    /** What a webhook would send for an event with these variables. One that Datadog does not document is an error. */
    webhookCall(name: string, event: Record<string, string>) {
      const { url, custom_headers: headers, payload } = state.webhooks.get(name);
      const fill = (template: string) =>
        JSON.parse(
          template.replace(/\$([A-Z_]+)/g, (_, variable) => {
            const custom = state.variables.get(variable)?.value;
            if (!custom && !WEBHOOK_VARIABLE.test(variable)) throw new Error(`Datadog has no $${variable}.`);
            return JSON.stringify(custom ?? event[variable] ?? "").slice(1, -1);
          }),
        );
      return { url, headers: fill(headers), body: fill(payload) };
    },
    points: () => [...points.values()],
    sum: (metric: string, tags: string[] = []) =>
      matching(metric, tags).reduce((sum, { value }) => sum + value, 0),
    latest: (metric: string, tags: string[] = []) =>
      matching(metric, tags)
        .toSorted((a, b) => a.second - b.second)
        .at(-1)?.value,
    /** Ends a fault, and cuts the requests that it left hanging. */
    recover() {
      state.fault = state.faultyPath = undefined;
      for (const socket of hanging.splice(0)) socket.destroy();
    },
    async close() {
      server.closeAllConnections();
      await once(server.close(), "close");
    },
  });
}
