import type { View } from "@slack/web-api";
import type { ZodType } from "zod";
import type { Blocks, Choice } from "../../blocks/layout.ts";
import type { Message } from "../../src/model/message.ts";
import type { Actor } from "../../src/model/permissions.ts";
import type { Run } from "../../src/model/run.ts";
import type { Services } from "../../src/services.ts";
import type { FormValues } from "./form-values.ts";
import type { UploadedFile } from "../../src/platform/slack/files.ts";
import type { ProgressExtras } from "../../blocks/runs/run-card.ts";
import type { VerbHelp } from "../../blocks/help.ts";
import type { Catalog } from "../../src/model/catalog.ts";
import type { ThreadSubject } from "../../src/operations/runs/progress-messages.ts";

/** What one part of the product adds to the Slack app. Handlers run after the acknowledgement. */
export interface Feature {
  verbs?: Verb[];
  /** By action id. */
  actions?: Record<string, (context: ActionContext) => Promise<void>>;
  /** By callback id. Return the view to show next, or nothing to close the modal. */
  views?: Record<string, (context: ViewContext) => Promise<View | void>>;
  /** By the action id of a type-ahead picker. */
  options?: Record<string, (context: OptionsContext) => Choice[] | Promise<Choice[]>>;
  home?: (context: HomeContext) => Promise<View>;
  /** What an extension adds to Home, above the subscriptions. */
  homeSection?: (context: HomeContext) => Promise<Blocks>;
  /** By pipeline name: additions to the progress messages of its runs. */
  progress?: Record<string, ProgressExtension>;
}

export interface Verb extends VerbHelp {
  /** The name of its global shortcut, which runs it with no arguments. */
  shortcut?: string;
  /** Asked by a mention, it answers where everyone in the conversation can read it. */
  answersAloud?: boolean;
  run(context: VerbContext): Promise<void>;
}

export interface Context {
  services: Services;
  actor: Actor;
  userId: string;
  timezone: string;
  /** Where the person is, or was when they opened the modal. Their own id, meaning a DM, if nowhere. */
  channelId: string;
  /** The thread that they are in. Answers, announcements and progress go there. */
  threadTs?: string | undefined;
  /** What that thread is about. Looked up for commands only. */
  about?: ThreadSubject | undefined;
  /** Set when the command was a message. Slack lets no form open from one. */
  typedAs?: "mention" | "direct message" | undefined;
  /** Set when `reply` answers where everyone in the conversation can read it. */
  aloud?: boolean | undefined;
  /** The same for a repeated delivery and for a form submitted twice. */
  requestId: string;
  /** The pipelines, partitions and pauses as they are now. */
  readCatalog: () => Promise<Catalog>;
  /** Only this person sees it. */
  reply: (message: Message) => Promise<void>;
  /** Removes the private message whose button led here, if one did. */
  dismiss: () => Promise<void>;
  /** Everyone in the channel sees it. It goes through the outbox. `quiet` keeps its mentions from pinging. */
  announce: (message: Message, options?: { quiet: boolean }) => Promise<void>;
  /** Where a message for everyone goes. If Signalbox cannot post where the person is, they are told, and get it. */
  place: () => Promise<Destination>;
  /** Slack allows three seconds to open a modal, so do slow work inside `build`: a loading view covers it. */
  openModal: (title: string, build: () => View | Promise<View>) => Promise<void>;
  refreshHome: (state?: unknown) => Promise<void>;
}

export interface Destination {
  channel: string;
  threadTs?: string | undefined;
  userId: string;
}

export interface VerbContext extends Context {
  /** The arguments, as the person meant them. A quoted phrase is one word. */
  words: string[];
}

export interface ActionContext extends Context {
  /** A button's value, or what was picked. */
  value: string;
  /** The value as JSON. Slack passes on whatever the client sent, so it is checked. */
  parsed: <Value>(schema: ZodType<Value>) => Value;
  surface: "message" | "private" | "modal" | "home";
  /** Replaces the private message that was clicked; from anywhere else it is a `reply`. */
  replace: (message: Message) => Promise<void>;
  updateModal: (view: View) => Promise<void>;
  values: FormValues;
  metadata: unknown;
}

export interface ViewContext extends Context {
  values: FormValues;
  metadata: unknown;
  /** Replaces the private message whose button led to the form; from anywhere else it is a `reply`. */
  replace: (message: Message) => Promise<void>;
  download: (file: UploadedFile, maxBytes: number) => Promise<Buffer>;
}

export interface HomeContext extends Context {
  state: unknown;
}

/** It has no form values, since Slack sends stale ones or none. Put what a picker depends on in the metadata. */
export interface OptionsContext extends Pick<
  Context,
  "services" | "actor" | "userId" | "timezone" | "readCatalog"
> {
  query: string;
  metadata: unknown;
}

export type ProgressExtension = (
  services: Services,
  progress: { runs: Run[]; finished: boolean },
) => Promise<ProgressExtras>;

/** Every feature's handlers together. */
export interface Handlers
  extends Required<Pick<Feature, "actions" | "views" | "options">>, Pick<Feature, "home"> {
  command(context: Context, command: string, text: string): Promise<void>;
}
