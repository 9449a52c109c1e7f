import type { View, WebClient } from "@slack/web-api";
import { INVITE, labelledMessage, labelledView } from "../../../blocks/environment.ts";
import { withoutImages } from "../../../blocks/fallbacks.ts";
import { modal } from "../../../blocks/forms.ts";
import { isPicture, message, type PictureBlock, section } from "../../../blocks/layout.ts";
import type { Message } from "../../model/message.ts";
import { code, md } from "../../../blocks/text.ts";
import { authorize } from "../../model/permissions.ts";
import { Refusal } from "../../model/errors.ts";
import { settlesWithin } from "../../platform/within.ts";
import { enqueue } from "../../platform/outbox/enqueue.ts";
import { keyOfThread } from "../../platform/tables/outbox/messages.ts";
import type { Services } from "../../services.ts";
import { directoryOf } from "../../platform/slack/directory.ts";
import { failureOf, refusesContent } from "../../platform/slack/failures.ts";
import type { Context, Feature, Destination } from "../../../commands/toolkit/feature.ts";
import { withPictures, withUploadedPictures } from "./sender/pictures.ts";
import { present } from "./sender/deliver.ts";
import { explain } from "../../../commands/toolkit/refusals.ts";
import { tryParseJson } from "../../model/json.ts";
import { requestBytes } from "../../platform/http-client.ts";

/** Where a person was. Slack does not say so for a modal, so the view carries it beside the handler's own data. */
interface Whereabouts {
  channelId?: string | undefined;
  threadTs?: string | undefined;
  responseUrl?: string | undefined;
  /** The response URL belongs to a message that only they can see. */
  isPrivate?: boolean | undefined;
}

function packMetadata({ channelId, threadTs, responseUrl, isPrivate }: Whereabouts, own = ""): string {
  const place = threadTs ? `${channelId}/${threadTs}` : (channelId ?? "");
  return `${place} ${responseUrl ?? ""} ${isPrivate ? "private" : ""} ${own}`;
}

export function unpackMetadata(packed = ""): Whereabouts & { own: string; metadata: unknown } {
  const [, place = "", responseUrl, kind, own = ""] = /^(\S*) (\S*) (\S*) (.*)$/s.exec(packed) ?? [];
  const [channelId, threadTs] = place.split("/");
  return {
    channelId: channelId || undefined,
    threadTs,
    responseUrl: responseUrl || undefined,
    isPrivate: kind === "private",
    own,
    metadata: tryParseJson(own),
  };
}

export interface InteractionOrigin extends Whereabouts {
  userId: string;
  requestId: string;
  triggerId?: string | undefined;
  inModal?: boolean;
  typedAs?: Context["typedAs"];
}

/** Marks an answer in a direct message, which its buttons may replace as they would an ephemeral one. */
export const REPLY_EVENT = "signalbox_reply";

/** A view that takes longer than this to build gets a loading view first. */
const QUICK = 400;

/** The ways of answering one request. */
export class Conversation {
  readonly #services: Services;
  readonly #client: WebClient;
  readonly #origin: InteractionOrigin;
  readonly #home: Feature["home"];
  #announcements = 0;
  #place: Promise<Destination> | undefined;

  constructor(services: Services, client: WebClient, origin: InteractionOrigin, home: Feature["home"]) {
    this.#services = services;
    this.#client = client;
    this.#origin = origin;
    this.#home = home;
  }

  /** Refuses those who may not even look. */
  async context(): Promise<Context> {
    const services = this.#services;
    const { userId, channelId = userId, requestId, threadTs, typedAs } = this.#origin;
    const actor = await directoryOf(services).actor(userId);
    authorize(services.project.settings, actor, { kind: "read" });
    const person = await directoryOf(services)
      .person(userId)
      .catch(() => services.project.settings.digest);
    const context: Context = {
      services,
      actor,
      userId,
      channelId,
      threadTs,
      typedAs,
      requestId,
      timezone: person.timezone,
      readCatalog: () => services.engine.catalog(),
      reply: (answer) => this.reply(answer),
      dismiss: () => this.#dismiss(),
      announce: (news, options) => this.#announce(news, options?.quiet),
      place: () => (this.#place ??= this.#findPlace()),
      openModal: (title, build) => this.#openModal(title, build),
      refreshHome: async (state) => {
        if (this.#home) await this.publishHome(await this.#home({ ...context, state }));
      },
    };
    return context;
  }

  /** Straight to Slack, so that it works while the database is down. Without a live response URL it is a DM. */
  async reply(answer: Message, replace = false): Promise<void> {
    const words = { ...answer, blocks: answer.blocks.filter((block) => !isPicture(block)) };
    await present(this.#services, words, (form) => this.#sendPrivately(form, replace));
    for (const picture of answer.blocks.filter(isPicture)) this.#meanwhile(this.#replyWithPicture(picture));
  }

  /** A message of its own: a response URL cannot be aimed at the reply, and might replace something else. */
  async #replyWithPicture(picture: PictureBlock): Promise<void> {
    const shown = message(picture.alt, await withUploadedPictures(this.#client, [picture]));
    const form = labelledMessage(shown, this.#services.project.settings.slack.suffix);
    try {
      await this.#sendPrivately(form, false);
    } catch (error) {
      if (!refusesContent(error)) throw error;
      // Slack does not promise that an ephemeral message can show a file.
      const note = await this.#client.chat.postMessage({ ...form, channel: this.#origin.userId }).then(
        () => message("The picture is in your direct messages with Signalbox."),
        () => ({ ...shown, blocks: withoutImages(shown.blocks) }),
      );
      await this.reply(note);
    }
  }

  async #sendPrivately({ text, blocks }: Message, replace: boolean): Promise<void> {
    const { responseUrl, userId, channelId, threadTs, typedAs } = this.#origin;
    const content = { text, ...(blocks.length > 0 && { blocks }), unfurl_links: false };
    const body = { ...content, response_type: "ephemeral", replace_original: replace, thread_ts: threadTs };
    if (responseUrl && (await respond(responseUrl, body))) return;
    if (typedAs === "mention" && (await this.#postEphemeral({ ...content, channel: channelId! }))) return;
    await this.#client.chat.postMessage({
      ...content,
      channel: userId,
      ...(typedAs === "direct message" && threadTs && { thread_ts: threadTs }),
      metadata: { event_type: REPLY_EVENT, event_payload: { to: userId } },
    });
  }

  /** False where Signalbox may not post. */
  async #postEphemeral(content: Pick<Message, "text"> & { channel: string }): Promise<boolean> {
    const { userId: user, threadTs } = this.#origin;
    try {
      await this.#client.chat.postEphemeral({ ...content, user, ...(threadTs && { thread_ts: threadTs }) });
      return true;
    } catch (error) {
      if (refusesContent(error)) throw error;
      return false;
    }
  }

  async #dismiss(): Promise<void> {
    const { responseUrl, isPrivate } = this.#origin;
    if (responseUrl && isPrivate) await respond(responseUrl, { delete_original: true });
  }

  /** In App Home and in modals there is no channel to answer in, so the answer is a modal if one can still open. */
  async refuse(error: unknown): Promise<void> {
    const text = explain(this.#services, error);
    if (!this.#origin.responseUrl || this.#origin.inModal) {
      const shown = await this.#open(modal({ title: "Signalbox", blocks: [section(text)] })).catch(
        () => false,
      );
      if (shown) return;
    }
    await this.reply(message(text));
  }

  async publishHome(view: View): Promise<void> {
    const user_id = this.#origin.userId;
    await this.#show(view, (content) => this.#client.views.publish({ user_id, ...content }));
  }

  async updateModal(viewId: string, view: View): Promise<void> {
    await this.#show(view, (content) => this.#client.views.update({ view_id: viewId, ...content }));
  }

  /** A view as Slack takes it at once: without its pictures, and with a note of where the person was. */
  prepare(view: View): View {
    const private_metadata = packMetadata(this.#origin, view.private_metadata);
    const ready = { ...view, blocks: withPictures(view.blocks), private_metadata };
    return labelledView(ready, this.#services.project.settings.slack.suffix);
  }

  /** Pictures follow, unless the view has changed by then: Slack refuses an update with an old hash. */
  async #show(
    view: View,
    send: (content: { view: View; hash?: string }) => Promise<{ view?: { hash?: string } }>,
  ): Promise<void> {
    const hash = (await send({ view: this.prepare(view) })).view?.hash;
    if (!view.blocks.some(isPicture)) return;
    const update = (blocks: View["blocks"]): Promise<unknown> =>
      send({ view: this.prepare({ ...view, blocks }), hash });
    this.#meanwhile(
      withUploadedPictures(this.#client, view.blocks).then((blocks) =>
        update(blocks).catch((error: unknown) => {
          if (!refusesContent(error)) throw error;
          return update(withoutImages(blocks));
        }),
      ),
    );
  }

  async #open(view: View): Promise<string> {
    const { triggerId, inModal } = this.#origin;
    if (!triggerId) throw new Error("This request cannot open a modal");
    const request = { trigger_id: triggerId, view: this.prepare(view) };
    try {
      const opened = await (inModal ? this.#client.views.push(request) : this.#client.views.open(request));
      return opened.view!.id!;
    } catch (error) {
      const { kind, reason } = failureOf(error);
      if (kind === "payload") throw error;
      throw new Refusal("unavailable", `Slack did not open the form (${reason}). Please try again.`);
    }
  }

  async #openModal(title: string, build: () => View | Promise<View>): Promise<void> {
    const building = Promise.resolve().then(build);
    if ((await settlesWithin(building, QUICK)) && !(await building).blocks.some(isPicture)) {
      await this.#open(await building);
      return;
    }
    const viewId = await this.#open(modal({ title, blocks: [section("⏳ One moment…")] }));
    const show = (view: View): Promise<void> => this.updateModal(viewId, view);
    await building.then(show).catch(async (error: unknown) => {
      if (failureOf(error).reason === "not_found") return;
      await show(modal({ title, blocks: [section(explain(this.#services, error))] }));
    });
  }

  async #findPlace(): Promise<Destination> {
    const { userId, channelId = userId, threadTs } = this.#origin;
    if (await directoryOf(this.#services).canPostIn(channelId))
      return { channel: channelId, threadTs, userId };
    const notice = md`Signalbox cannot post in this conversation, so what it would post here goes to your direct messages. To add it to a private channel, type ${code(INVITE)}.`;
    this.#meanwhile(this.reply(message(notice)));
    return { channel: userId, userId };
  }

  /** For what the person's request does not wait for. */
  #meanwhile(work: Promise<unknown>): void {
    work.catch((error: unknown) => {
      const { reason } = failureOf(error);
      // The view was closed, or has moved on.
      if (reason !== "not_found" && reason !== "hash_conflict")
        this.#services.log.warn({ reason }, "Slack did not take the rest of an answer");
    });
  }

  async #announce(news: Message, quiet = false): Promise<void> {
    const key = `announce:${this.#origin.requestId}:${this.#announcements++}`;
    const { channel: to, threadTs, userId } = await (this.#place ??= this.#findPlace());
    await this.#services.db.transaction(async (tx) => {
      const threadOf = await keyOfThread(tx, to, threadTs, this.#services.clock.now());
      const pings = quiet ? [] : undefined;
      await enqueue(this.#services, tx, [
        { key, to, threadOf, message: news, pings, priority: "normal", mode: "once", fallbackTo: userId },
      ]);
    });
  }
}

/** False when the URL is used up or too old. Refused blocks throw as they would from the Web API. */
async function respond(url: string, body: object): Promise<boolean> {
  const response = await requestBytes(url, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify(body),
    timeout: 10_000,
  }).catch(() => undefined);
  const answer = response?.body.toString() ?? "";
  const refusal = /invalid_blocks|msg_(blocks_)?too_long|slack_connect_\w+/.exec(answer)?.[0];
  if (refusal)
    throw Object.assign(new Error(`Slack refused a reply: ${answer}`), { data: { error: refusal } });
  return response?.ok ?? false;
}
