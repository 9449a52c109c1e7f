import { fileURLToPath } from "node:url";
import type { Entries, Entry } from "./forms.ts";
import type { Payload } from "./payloads.ts";
import type { ControlAddress, Person, Surface } from "./person.ts";
import { SlackError } from "./faults.ts";
import type { SlackState } from "./state.ts";
import { found, isMember } from "./workspace.ts";
import express, { type ErrorRequestHandler, type RequestHandler, type Router } from "express";

const PAGE_FOLDER = fileURLToPath(new URL("../page", import.meta.url));
const MESSAGES_SHOWN_PER_CHANNEL = 200;
const REDRAW_MS = 40;

export interface Suggestion {
  command: string;
  description: string;
  /** By label: text, or what to search for, that the page offers to fill into the modal that has those fields. */
  values?: Record<string, string>;
}

/** What the page sends: each kind of action reads the fields it needs. */
interface PageAction extends ControlAddress {
  channel: string;
  thread?: string;
  text: string;
  /** A view's id, or a message's timestamp. */
  surface: string;
  entries?: Entries;
  entry?: Entry;
  wholeStack?: boolean;
  tab: "home" | "messages";
}

function snapshot(state: SlackState, person: Person, suggestions: Suggestion[]): Payload {
  const { workspace, views, app } = state;
  const visible = state.messages.visibleTo(person.id);
  const channels = [...workspace.channels.values()].filter((channel) => isMember(channel, person.id));
  return {
    now: state.now(),
    revision: workspace.revision,
    suggestions,
    commands: app.commands ?? [],
    shortcuts: app.shortcuts,
    users: [...workspace.users.values()],
    groups: [...workspace.groups.values()],
    channels,
    files: [...workspace.files.values()].map(({ id, name, title, bytes }) => ({
      id,
      name,
      title,
      size: bytes?.length,
    })),
    messages: channels
      .flatMap(({ id }) =>
        visible.filter((message) => message.channel === id).slice(-MESSAGES_SHOWN_PER_CHANNEL),
      )
      .map((message) => ({ ...message, entries: person.entriesOn(message) })),
    modals: views.stackOf(person.id),
    home: views.homes.get(person.id),
  };
}

function perform(state: SlackState, person: Person, kind: string, action: PageAction): unknown {
  const surface = (): Surface => {
    const shown =
      state.messages.visibleTo(person.id).find(({ ts }) => ts === action.surface) ??
      state.views.find(action.surface);
    Object.assign(person.entriesOn(shown), action.entries);
    return shown;
  };
  switch (kind) {
    case "send":
      if (!action.text.startsWith("/")) return person.say(action.channel, action.text, action.thread);
      if (action.thread)
        throw new SlackError("not_in_threads", ["Slack does not run an app's commands in threads"]);
      return person.command(action.channel, action.text);
    case "shortcut":
      return person.shortcut(action.text);
    case "act":
      return person.act(surface(), action, action.entry);
    case "search":
      return person.search(surface(), action, action.text);
    case "submit":
      surface();
      return person.submit(state.views.find(action.surface));
    case "close":
      return person.close(state.views.find(action.surface), action.wholeStack);
    case "open-app":
      return person.openApp(action.tab);
    default:
      throw new SlackError("unknown_method");
  }
}

const explainError: ErrorRequestHandler = (error, _request, response, next) => {
  if (error instanceof SlackError) response.status(400).json({ error: error.message });
  else next(error);
};

/** The page's files, a stream of what one person sees, and the things that they can do. */
export function pageRoutes(
  state: SlackState,
  personOf: (id: string) => Person,
  suggestions: Suggestion[],
): Router {
  const router = express.Router();

  router.get("/page/:user/stream", (request, response) => {
    const person = personOf(request.params.user);
    let pending: NodeJS.Timeout | undefined;
    const send = (): void => {
      pending = undefined;
      response.write(`data: ${JSON.stringify(snapshot(state, person, suggestions))}\n\n`);
    };
    const sendSoon = (): void => void (pending ??= setTimeout(send, REDRAW_MS));
    state.workspace.on("change", sendSoon);
    response.on("close", () => {
      state.workspace.off("change", sendSoon);
      clearTimeout(pending);
    });
    response.type("text/event-stream");
    send();
  });

  router.post(
    "/page/:user/upload/:name",
    express.raw({ type: () => true, limit: "10mb" }),
    (request, response) => {
      const { user, name } = request.params;
      response.json({ result: personOf(user).upload(name, (request.body as Buffer | undefined) ?? "") });
    },
  );

  router.post("/page/:user/:kind", express.json({ limit: "1mb" }), async (request, response) => {
    const action = found(request.body as PageAction | undefined, "invalid_arguments");
    response.json({
      result: await perform(state, personOf(request.params.user), request.params.kind, action),
    });
  });

  router.get("/page/files/:id", (request, response) => {
    const { name, bytes } = state.workspace.file(request.params.id);
    response.attachment(name).send(bytes);
  });

  return router.use(express.static(PAGE_FOLDER), explainError);
}

const LOOPBACK_NAMES = ["127.0.0.1", "localhost"];

/**
 * The page acts as any user without signing in, so no other site open in the same browser may reach it.
 * Checking the host's name also defeats DNS rebinding. Following a link to the page itself is allowed.
 */
export const sameSiteOnly: RequestHandler = (request, response, next) => {
  const origin = request.get("origin");
  const fromElsewhere =
    (origin !== undefined && origin !== `http://${request.get("host")}`) ||
    ["cross-site", "same-site"].includes(request.get("sec-fetch-site") ?? "");
  const opensPage = request.method === "GET" && request.path === "/";
  if (!LOOPBACK_NAMES.includes(request.hostname) || (fromElsewhere && !opensPage)) {
    response
      .status(403)
      .type("text")
      .send("The sandbox answers only its own page, on 127.0.0.1 or localhost.");
    return;
  }
  response.set({
    "content-security-policy":
      "default-src 'self'; frame-ancestors 'none'; base-uri 'none'; form-action 'none'",
    "x-content-type-options": "nosniff",
  });
  next();
};
