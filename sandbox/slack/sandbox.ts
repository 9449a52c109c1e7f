import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { promisify } from "node:util";
import { type Ack, Courier, signedHttp } from "./delivery/courier.ts";
import { SocketMode } from "./delivery/socket-mode.ts";
import { Faults, RateLimits } from "./faults.ts";
import { fixturesIn } from "./block-kit/surfaces.ts";
import { install } from "./installation.ts";
import { keepIn } from "./persistence.ts";
import { Messages, type Ping } from "./messages.ts";
import { fileTransfers } from "./methods/files.ts";
import { pageRoutes, type Suggestion, sameSiteOnly } from "./page-routes.ts";
import { Person } from "./person.ts";
import { ResponseUrls } from "./response-urls.ts";
import type { SlackState } from "./state.ts";
import { Views } from "./views.ts";
import { webApi } from "./web-api.ts";
import { type Channel, type Group, type User, Workspace } from "./workspace.ts";
import express from "express";

export interface SlackSandboxOptions {
  /** Default: any free port. */
  port?: number;
  /** Default: `socket`. For `http`, call `deliverTo` once the app is listening. */
  mode?: "socket" | "http";
  /** A manifest file, whose scopes, commands, events and tabs are then enforced. */
  manifest?: string;
  /** Replaces the manifest's scopes. */
  scopes?: string[];
  /** Drives message timestamps, rate limits and the expiry of response URLs. Default: real time. */
  clock?: { now(): Date };
  /** Default: off. */
  rateLimits?: boolean;
  /** The real time that an acknowledgement or a trigger id is given. Default: 3,000, as in Slack. */
  ackTimeoutMs?: number;
  /** What the page offers to try. */
  suggestions?: Suggestion[];
  /** A folder in which to save each distinct Block Kit payload. */
  fixtures?: string;
  /** A file in which messages and the app's uploads are kept from one start to the next. */
  keepIn?: string;
  users?: User[];
  channels?: Channel[];
  groups?: Group[];
}

export interface SlackSandbox extends Pick<SlackState, "workspace" | "faults" | "limits" | "calls"> {
  /** The page. */
  url: string;
  /** The settings that point an app at this sandbox. */
  env: {
    SLACK_BOT_TOKEN: string;
    SLACK_API_URL: string;
    SLACK_APP_TOKEN?: string;
    SLACK_SIGNING_SECRET?: string;
  };
  state: SlackState;
  pings: Ping[];
  acks: Ack[];
  person(id: string): Person;
  deliverTo(requestUrl: string): void;
  connected(sockets?: number): Promise<void>;
  openSockets(): number;
  dropSockets(): void;
  refreshSockets(): void;
  close(): Promise<void>;
}

/** Starts a strict stand-in for Slack on the loopback interface. */
export async function startSlackSandbox(options: SlackSandboxOptions = {}): Promise<SlackSandbox> {
  const { clock, ackTimeoutMs = 3000 } = options;
  const app = await install(options.manifest, options.scopes);
  const server = createServer().listen(options.port ?? 0, "127.0.0.1");
  await once(server, "listening");
  // Clients hang up first; otherwise a call can meet a closing connection and look like an injected fault.
  server.keepAliveTimeout = 0;
  const origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;

  const now = (): number => clock?.now().getTime() ?? Math.floor(performance.timeOrigin + performance.now());
  const workspace = new Workspace(options);
  const saveFixture = fixturesIn(options.fixtures);
  const messages = new Messages(workspace, now, saveFixture);
  const state: SlackState = {
    origin,
    now,
    app,
    workspace,
    messages,
    views: new Views(workspace, ackTimeoutMs, saveFixture),
    responseUrls: new ResponseUrls(messages, now),
    faults: new Faults(),
    limits: new RateLimits(options.rateLimits ?? false, now),
    calls: [],
  };
  const saveForLastTime = options.keepIn ? keepIn(options.keepIn, state) : undefined;
  const socketMode = new SocketMode(server, `/socket/${app.signingSecret}`);
  const courier = new Courier(socketMode.send, state.faults, ackTimeoutMs);
  const people = new Map<string, Person>();
  const person = (id: string): Person => {
    const known = people.get(id) ?? new Person(id, state, courier);
    people.set(id, known);
    return known;
  };
  const page = pageRoutes(state, person, options.suggestions ?? []);
  server.on("request", express().use(sameSiteOnly, webApi(state), fileTransfers(state), page));

  return {
    url: origin,
    env: {
      SLACK_BOT_TOKEN: app.botToken,
      SLACK_API_URL: `${origin}/api/`,
      ...(options.mode === "http"
        ? { SLACK_SIGNING_SECRET: app.signingSecret }
        : { SLACK_APP_TOKEN: app.appToken }),
    },
    state,
    workspace,
    faults: state.faults,
    limits: state.limits,
    calls: state.calls,
    pings: messages.pings,
    acks: courier.acks,
    person,
    deliverTo(requestUrl) {
      courier.transport = signedHttp(requestUrl, app.signingSecret);
    },
    connected: (sockets = 1) => socketMode.connected(sockets),
    openSockets: () => socketMode.sockets.length,
    dropSockets: () => socketMode.drop(),
    refreshSockets: () => socketMode.refresh(),
    async close() {
      const closed = promisify(server.close.bind(server))();
      await socketMode.close();
      server.closeAllConnections();
      await closed;
      saveForLastTime?.();
    },
  };
}
