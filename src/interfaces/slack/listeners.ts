import type { AckFn, App, BlockAction, ViewOutput, ViewResponseAction, ViewStateValue } from "@slack/bolt";
import type { WebClient } from "@slack/web-api";
import { home } from "../../../blocks/forms.ts";
import { notACommandMessage } from "../../../blocks/help.ts";
import { option, section } from "../../../blocks/layout.ts";
import { Refusal } from "../../model/errors.ts";
import { fromSlack } from "../../model/text/typed-words.ts";
import { settlesWithin } from "../../platform/within.ts";
import type { Services } from "../../services.ts";
import { thoseThatFit } from "./acknowledgement.ts";
import { explain } from "../../../commands/toolkit/refusals.ts";
import { claimMessage, noteClosed } from "../../../commands/tables/requests.ts";
import { Conversation, type InteractionOrigin, REPLY_EVENT, unpackMetadata } from "./conversation.ts";
import { directoryOf } from "../../platform/slack/directory.ts";
import { download } from "../../platform/slack/files.ts";
import type { ActionContext, Context, Handlers } from "../../../commands/toolkit/feature.ts";
import { FormValues, valuesOf } from "../../../commands/toolkit/form-values.ts";
import { answerSubmission } from "./submission.ts";
import { tryParseJson } from "../../model/json.ts";

const ANY = /.*/;
const DELIVERIES_REMEMBERED = 2000;

export function listen(app: App, client: WebClient, services: Services, handlers: Handlers): void {
  const converse = (origin: InteractionOrigin): Conversation =>
    new Conversation(services, client, origin, handlers.home);

  // This spares people a second reply. A repeat that reaches another replica is made harmless by its request id.
  const seen = new Set<string>();
  async function handle(
    origin: InteractionOrigin,
    work: (context: Context, talk: Conversation) => Promise<void>,
  ): Promise<void> {
    if (seen.has(origin.requestId)) return;
    seen.add(origin.requestId);
    if (seen.size > DELIVERIES_REMEMBERED) seen.delete(seen.values().next().value!);
    const conversation = converse(origin);
    try {
      await work(await conversation.context(), conversation);
    } catch (error) {
      await conversation.refuse(error);
    }
  }

  app.command(ANY, async ({ ack, command }) => {
    await ack();
    const {
      user_id: userId,
      channel_id: channelId,
      trigger_id: triggerId,
      response_url: responseUrl,
    } = command;
    await handle({ userId, channelId, triggerId, responseUrl, requestId: triggerId }, (context) =>
      handlers.command(context, command.command, fromSlack(command.text ?? "")),
    );
  });

  app.shortcut(ANY, async ({ ack, body }) => {
    await ack();
    const { user, trigger_id: triggerId, callback_id: verb } = body;
    await handle({ userId: user.id, triggerId, requestId: triggerId }, (context) =>
      handlers.command(context, "/pipelines", verb),
    );
  });

  async function onMessage(typed: TypedMessage, typedAs: InteractionOrigin["typedAs"]): Promise<void> {
    if (!isNewFromPerson(typed)) return;
    const { user: userId, channel: channelId, ts, thread_ts: threadTs, text = "" } = typed;
    const requestId = `${channelId}:${ts}`;
    await handle({ userId, channelId, threadTs, typedAs, requestId }, async (context) => {
      const botId = await directoryOf(services).botId();
      if (!(await claimMessage(services, requestId))) return;
      const command = afterMention(text, botId) ?? (typedAs === "direct message" ? text : undefined);
      if (command === undefined) return context.reply(notACommandMessage(botId));
      await handlers.command(context, "/pipelines", fromSlack(command).trim() || "help");
    });
  }

  app.event("app_mention", ({ event }) => onMessage(event, "mention"));
  app.event("message", async ({ event }) => {
    if (event.channel_type === "im") await onMessage(event, "direct message");
  });

  app.action<BlockAction>(ANY, async ({ ack, body, action }) => {
    await ack();
    const handler = own(handlers.actions, action.action_id);
    if (!handler) return;
    const carried = unpackMetadata(body.view?.private_metadata);
    const origin = {
      userId: body.user.id,
      channelId: body.channel?.id ?? carried.channelId,
      responseUrl: body.response_url || carried.responseUrl,
      isPrivate: body.view ? carried.isPrivate : isOnPrivateMessage(body),
      threadTs: body.view ? carried.threadTs : threadOfClick(body),
      triggerId: body.trigger_id,
      requestId: body.trigger_id,
      inModal: body.view?.type === "modal",
    };
    const value = valuesOf(action as Partial<ViewStateValue>)[0] ?? "";
    await handle(origin, (context, talk) => handler(actionContext(context, talk, body, value)));
  });

  app.view({ callback_id: ANY, type: "view_submission" }, async ({ ack, body, view }) => {
    const handler = own(handlers.views, view.callback_id);
    if (!handler) return ack();
    const carried = unpackMetadata(view.private_metadata);
    const requestId = requestIdOf(view);
    const conversation = converse({ ...carried, userId: body.user.id, requestId });
    const work = conversation.context().then((context) =>
      handler({
        ...context,
        ...contentsOf(view),
        replace: (answer) => conversation.reply(answer, carried.isPrivate),
        download: (file, most) => download(services, file, most),
      }),
    );
    await answerSubmission(services, conversation, view, work, ack as AckFn<ViewResponseAction>);
  });

  app.view({ callback_id: ANY, type: "view_closed" }, async ({ ack, view }) => {
    await ack();
    await noteClosed(services, requestIdOf(view));
  });

  app.options(ANY, async ({ ack, body }) => {
    const source = own(handlers.options, body.action_id);
    const { metadata } = unpackMetadata(body.view?.private_metadata);
    const choices = converse({ userId: body.user.id, requestId: "" })
      .context()
      .then((context) => source?.({ ...context, metadata, query: body.value.trim() }) ?? [])
      .catch((error: unknown) => (explain(services, error), []));
    const found = (await settlesWithin(choices, 2500)) ? await choices : [];
    await ack({ options: thoseThatFit(found.slice(0, 100).map(option)) });
  });

  app.event("app_home_opened", async ({ event }) => {
    if (event.tab !== "home") return;
    const conversation = converse({ userId: event.user, requestId: event.event_ts });
    try {
      await (await conversation.context()).refreshHome(unpackMetadata(event.view?.private_metadata).metadata);
    } catch (error) {
      await conversation.publishHome(home([section(explain(services, error))]));
    }
  });
}

const requestIdOf = (view: ViewOutput): string => `${view.id}:${view.callback_id}`;

function own<Handler>(handlers: Record<string, Handler>, id: string): Handler | undefined {
  const [name = ""] = id.split("#");
  return Object.hasOwn(handlers, name) ? handlers[name] : undefined;
}

function isOnPrivateMessage({ container, message }: BlockAction): boolean {
  return Boolean(container?.is_ephemeral) || message?.metadata?.event_type === REPLY_EVENT;
}

/** A thread's first message is in the channel. Of an ephemeral message, Slack sends only the container. */
function threadOfClick({ container, message }: BlockAction): string | undefined {
  const threadTs = (message?.thread_ts ?? container?.thread_ts) as string | undefined;
  return threadTs === (message?.ts ?? container?.message_ts) ? undefined : threadTs;
}

function contentsOf(view: ViewOutput | undefined): { values: FormValues; metadata: unknown } {
  return {
    values: new FormValues(view?.state?.values),
    metadata: unpackMetadata(view?.private_metadata).metadata,
  };
}

function actionContext(
  context: Context,
  talk: Conversation,
  body: BlockAction,
  value: string,
): ActionContext {
  const isPrivate = isOnPrivateMessage(body);
  return {
    ...context,
    ...contentsOf(body.view),
    value,
    surface: body.view ? (body.view.type === "home" ? "home" : "modal") : isPrivate ? "private" : "message",
    parsed(schema) {
      const result = schema.safeParse(value.includes("\\u0000") ? undefined : tryParseJson(value));
      if (result.success) return result.data;
      throw new Refusal("invalid", "Signalbox does not recognise that button. Nothing was changed.");
    },
    replace: (answer) => talk.reply(answer, isPrivate),
    updateModal: async (view) => (body.view ? talk.updateModal(body.view.id, view) : undefined),
  };
}

/** The parts of a mention or a direct message that matter here. */
interface TypedMessage {
  channel: string;
  ts: string;
  user?: string | undefined;
  text?: string | undefined;
  thread_ts?: string | undefined;
  subtype?: string | undefined;
  bot_id?: string | undefined;
  edited?: unknown;
}

/** Slack also sends the app its own direct messages, and sends a mention again each time it is edited. */
function isNewFromPerson(message: TypedMessage): message is TypedMessage & { user: string } {
  const { user, subtype, bot_id: botId, edited } = message;
  return (
    Boolean(user) && !botId && !edited && [undefined, "thread_broadcast", "file_share"].includes(subtype)
  );
}

/** What follows an opening mention. Undefined if the mention comes later: that is talk about Signalbox, not to it. */
function afterMention(text: string, botId: string): string | undefined {
  const opening = new RegExp(
    `^\\s*((hey|hi|hello|ok|please)[\\s,]+)?<@${botId}(\\|[^<>]*)?>[\\s,:]*(please\\s)?`,
    "i",
  );
  return opening.test(text) ? text.replace(opening, "") : undefined;
}
