import type { View, WebClient } from "@slack/web-api";
import { modal } from "../../blocks/forms.ts";
import { isPicture, section } from "../../blocks/layout.ts";
import { message, type Message } from "../../blocks/message.ts";
import { authorize } from "../access/permissions.ts";
import { Refusal } from "../model/errors.ts";
import { settlesWithin } from "../model/within.ts";
import { enqueue } from "../outbox/enqueue.ts";
import { keyOfThread } from "../outbox/threads.ts";
import type { Services } from "../services.ts";
import { directoryOf } from "./directory.ts";
import { failureOf } from "./failures.ts";
import type { Context, Feature } from "./feature.ts";
import { onceProcessed, present } from "./present.ts";
import { explain } from "./refusals.ts";
import { uploadPicture, withImages } from "./uploads.ts";
import { packMetadata, type Whereabouts } from "./view-metadata.ts";

export interface Origin extends Whereabouts {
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
  readonly #origin: Origin;
  readonly #home: Feature["home"];
  #announcements = 0;

  constructor(services: Services, client: WebClient, origin: Origin, home: Feature["home"]) {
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
      reply: (answer) => this.reply(answer),
      dismiss: () => this.#dismiss(),
      announce: (news) => this.#announce(channelId, news),
      openModal: (title, build) => this.#openModal(title, build),
      refreshHome: async (state) => {
        if (this.#home) await this.publishHome(await this.#home({ ...context, state }));
      },
    };
    return context;
  }

  /** Straight to Slack, so that it works while the database is down. Without a live response URL it is a DM. */
  async reply(answer: Message, replace = false): Promise<void> {
    const client = this.#client;
    const { responseUrl, userId, channelId, threadTs, typedAs } = this.#origin;
    const send = async ({ text, blocks }: Message): Promise<void> => {
      const content = { text, ...(blocks.length > 0 && { blocks }), unfurl_links: false };
      const body = { ...content, response_type: "ephemeral", replace_original: replace, thread_ts: threadTs };
      if (responseUrl && (await respond(responseUrl, body))) return;
      if (typedAs === "mention" && (await this.#postEphemeral({ ...content, channel: channelId! }))) return;
      await client.chat.postMessage({
        ...content,
        channel: userId,
        ...(typedAs === "direct message" && threadTs && { thread_ts: threadTs }),
        metadata: { event_type: REPLY_EVENT, event_payload: { to: userId } },
      });
    };
    await present(answer, (picture) => uploadPicture(client, picture), send);
  }

  /** False where Signalbox may not post. */
  async #postEphemeral(content: Pick<Message, "text"> & { channel: string }): Promise<boolean> {
    const { userId: user, threadTs } = this.#origin;
    try {
      await this.#client.chat.postEphemeral({ ...content, user, ...(threadTs && { thread_ts: threadTs }) });
      return true;
    } catch (error) {
      if (failureOf(error).kind === "payload") throw error;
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
    await this.#show(view, (ready) =>
      this.#client.views.publish({ user_id: this.#origin.userId, view: ready }),
    );
  }

  async updateModal(viewId: string, view: View): Promise<void> {
    await this.#show(view, (ready) => this.#client.views.update({ view_id: viewId, view: ready }));
  }

  /** A view as Slack takes it: pictures uploaded, and a note of where the person was. */
  async prepare(view: View): Promise<View> {
    const blocks = await withImages(view.blocks, (picture) => uploadPicture(this.#client, picture));
    return { ...view, blocks, private_metadata: packMetadata(this.#origin, view.private_metadata) };
  }

  async #show<Result>(view: View, send: (ready: View) => Promise<Result>): Promise<Result> {
    const ready = await this.prepare(view);
    return onceProcessed(view.blocks.some(isPicture), () => send(ready));
  }

  async #open(view: View): Promise<string> {
    const { triggerId, inModal } = this.#origin;
    if (!triggerId) throw new Error("This request cannot open a modal");
    const request = { trigger_id: triggerId, view: await this.prepare(view) };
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

  async #announce(to: string, news: Message): Promise<void> {
    const { requestId, userId, threadTs } = this.#origin;
    const key = `announce:${requestId}:${this.#announcements++}`;
    await this.#services.db.transaction(async (tx) => {
      const threadOf = await keyOfThread(tx, to, threadTs, this.#services.clock.now());
      await enqueue(this.#services, tx, [
        { key, to, threadOf, message: news, priority: "normal", mode: "once", fallbackTo: userId },
      ]);
    });
  }
}

/** False when the URL is used up or too old. Refused blocks throw as they would from the Web API. */
async function respond(url: string, body: object): Promise<boolean> {
  const response = await fetch(url, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(10_000),
  }).catch(() => undefined);
  const answer = (await response?.text()) ?? "";
  const refusal = /invalid_blocks|msg_(blocks_)?too_long/.exec(answer)?.[0];
  if (refusal)
    throw Object.assign(new Error(`Slack refused a reply: ${answer}`), { data: { error: refusal } });
  return response?.ok ?? false;
}
