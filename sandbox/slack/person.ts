import { controlsOf, optionsOf, type Option, type PlacedControl } from "./block-kit/controls.ts";
import { offeredOptions } from "./block-kit/elements.ts";
import { schemaProblems } from "./block-kit/surfaces.ts";
import type { Courier } from "./delivery/courier.ts";
import {
  enter,
  type Entries,
  type Entry,
  fieldErrors,
  formErrors,
  sentValue,
  startingEntries,
} from "./forms.ts";
import type { Message } from "./messages.ts";
import { containerPayload, messagePayload, type Payload, statePayload, viewPayload } from "./payloads.ts";
import { SlackError } from "./faults.ts";
import type { SlackState } from "./state.ts";
import { asMessageText, asSlackSends } from "./typed-text.ts";
import { isView, type View } from "./views.ts";
import { APP_ID, BOT_USER_ID, directChannelId, found, TEAM_ID } from "./workspace.ts";

export type Surface = Message | View;
export type ControlAddress = Pick<PlacedControl, "blockId" | "actionId">;
export interface Submission {
  errors?: Record<string, string>;
}

/** What one person can do in Slack. The page and the tests both act through this. */
export class Person {
  readonly id: string;
  readonly #state: SlackState;
  readonly #courier: Courier;
  readonly #messageEntries = new WeakMap<Message["blocks"], Entries>();

  constructor(id: string, state: SlackState, courier: Courier) {
    this.id = state.workspace.user(id).id;
    this.#state = state;
    this.#courier = courier;
  }

  async say(channel: string, text: string, thread_ts?: string): Promise<Message> {
    const message = this.#post(channel, text, thread_ts);
    await this.tellApp(message);
    return message;
  }

  async edit(message: Message, text: string): Promise<void> {
    this.#state.messages.edit(message, { text: asMessageText(this.#state.workspace, text) });
    await this.tellApp(message);
  }

  /**
   * Sends the event that a message causes. An app hears of mentions only in channels that it is in, and again when
   * one is edited. A direct message is never a mention, and its edit is a message of another subtype.
   */
  async tellApp(message: Message): Promise<void> {
    const { channel, ts, text, edits } = message;
    const where = found(this.#state.workspace.channels.get(channel), "channel_not_found");
    const said = {
      ...messagePayload(this.#state, message),
      ...(edits > 0 && { edited: { user: this.id, ts } }),
    };
    if (where.user) {
      const event = edits > 0 ? { type: "message", subtype: "message_changed", message: said, ts } : said;
      await this.#sendEvent("message.im", { ...event, channel, channel_type: "im" });
    } else if (where.botIsMember !== false && text.includes(`<@${BOT_USER_ID}>`)) {
      await this.#sendEvent("app_mention", { ...said, type: "app_mention", channel });
    }
  }

  /** A global shortcut, by its name. Slack does not say which channel the person was in. */
  async shortcut(name: string): Promise<void> {
    const { app, views } = this.#state;
    const { callback_id } = found(
      app.shortcuts.find((each) => each.name === name),
      "unknown_shortcut",
    );
    await this.#interact("shortcut", undefined, {
      callback_id,
      trigger_id: views.issueTrigger({ user: this.id, fromModal: false }),
    });
  }

  async command(channel: string, line: string, raw = false): Promise<void> {
    const { app, workspace, views, responseUrls, origin } = this.#state;
    const [, name = "", typed = ""] = /^\s*(\S*)\s*(.*)$/s.exec(line) ?? [];
    const command = name.toLowerCase();
    const declared = app.commands?.find((each) => each.command === command);
    if (app.commands && !declared)
      throw new SlackError("unknown_command", [`${name} is not in the app's manifest`]);
    const where = found(workspace.channels.get(channel), "channel_not_found");
    const responseId = responseUrls.issue({ user: this.id, channel });
    const ack = await this.#courier.deliver("slash_commands", {
      command,
      text: raw ? typed : asSlackSends(workspace, typed.trim(), !declared || declared.should_escape === true),
      user_id: this.id,
      user_name: workspace.user(this.id).name,
      channel_id: channel,
      channel_name: where.user ? "directmessage" : where.name,
      team_id: TEAM_ID,
      team_domain: "sandbox",
      api_app_id: APP_ID,
      is_enterprise_install: "false",
      response_url: `${origin}/respond/${responseId}`,
      trigger_id: views.issueTrigger({ user: this.id, channel, fromModal: false }),
    });
    if (ack.response_type === "in_channel") this.#post(channel, line);
    if (ack.text || ack.blocks) responseUrls.reply(responseId, ack);
  }

  /** Clicks a button, or picks `entry` in any other control. */
  async act(surface: Surface, address: ControlAddress, entry: Entry = null): Promise<void> {
    const { responseUrls, origin, now } = this.#state;
    const placed = locate(surface, address);
    const { control, block } = placed;
    const entries = this.entriesOn(surface);
    if (control.type !== "button" && control.type !== "overflow") enter(entries, placed, entry);
    if (block.type === "input" && !block.dispatch_action) return;

    const { type, text, value } = control;
    const action = {
      block_id: address.blockId,
      action_id: address.actionId,
      action_ts: (now() / 1000).toFixed(6),
      ...(type === "button" ? { type, text, value } : sentValue(control, entry)),
    };
    const inMessage = !isView(surface) && {
      state: statePayload(this.#state, surface.blocks, entries),
      response_url: `${origin}/respond/${responseUrls.issue({ user: this.id, channel: surface.channel, original: surface, clicked: true })}`,
    };
    await this.#interact("block_actions", surface, {
      actions: [action],
      trigger_id: this.#trigger(surface),
      ...inMessage,
    });
  }

  /** Asks the app for an external select's options. */
  async search(surface: Surface, address: ControlAddress, value: string): Promise<Option[]> {
    if (value.length < (locate(surface, address).control.min_query_length ?? 3)) return [];
    const query = { block_id: address.blockId, action_id: address.actionId, value };
    // Slack does not send what has been entered so far.
    const view = isView(surface) && { view: { ...viewPayload(this.#state, surface), state: { values: {} } } };
    const offer = await this.#interact("block_suggestion", surface, { ...query, ...view });
    const problems = schemaProblems(offeredOptions, offer, "");
    if (problems.length > 0) throw new SlackError("invalid_options", problems);
    return optionsOf(offer);
  }

  async submit(view: View): Promise<Submission> {
    const { views } = this.#state;
    if (views.stackOf(this.id).at(-1) !== view)
      throw new SlackError("not_found", ["that modal is not the one on top"]);
    if (!view.submit) throw new SlackError("not_found", ["that modal has no submit button"]);
    const refused = formErrors(view.blocks, view.entries);
    if (Object.keys(refused).length > 0) return { errors: refused };

    const ack = await this.#interact("view_submission", view, {
      trigger_id: this.#trigger(view),
      response_urls: [],
    });
    if (ack.response_action === "errors") return { errors: fieldErrors(view.blocks, ack.errors) };
    if (ack.response_action === "update") views.update(view, ack.view);
    else if (ack.response_action === "push") views.push(view, ack.view);
    else views.close(view, ack.response_action === "clear");
    return {};
  }

  /** The close button goes back one view; the cross closes them all. */
  async close(view: View, wholeStack = false): Promise<void> {
    const is_cleared = wholeStack || view.clear_on_close === true;
    const notified = is_cleared ? (this.#state.views.stackOf(this.id)[0] ?? view) : view;
    this.#state.views.close(view, is_cleared);
    if (notified.notify_on_close) await this.#interact("view_closed", notified, { is_cleared });
  }

  async openApp(tab: "home" | "messages"): Promise<void> {
    const home = tab === "home" ? this.#state.views.homes.get(this.id) : undefined;
    await this.#sendEvent("app_home_opened", {
      type: "app_home_opened",
      user: this.id,
      channel: directChannelId(this.id),
      tab,
      view: home && viewPayload(this.#state, home),
    });
  }

  #post(channel: string, text: string, thread_ts?: string): Message {
    const { messages, workspace } = this.#state;
    return messages.post({ channel, thread_ts, user: this.id }, { text: asMessageText(workspace, text) });
  }

  async #sendEvent(subscription: string, event: Payload): Promise<void> {
    const { app, workspace, now } = this.#state;
    if (!app.events.includes(subscription)) return;
    await this.#courier.deliver("events_api", {
      type: "event_callback",
      team_id: TEAM_ID,
      api_app_id: APP_ID,
      event_id: workspace.newId("Ev"),
      event_time: Math.floor(now() / 1000),
      event: { ...event, event_ts: (now() / 1000).toFixed(6) },
    });
  }

  /** Returns the id to enter in a file input. */
  upload(name: string, content: string | Uint8Array): string {
    const bytes = Buffer.from(content);
    return this.#state.workspace.addFile({ name, title: name, user: this.id, bytes, complete: true }).id;
  }

  entriesOn(surface: Surface): Entries {
    if (isView(surface)) return surface.entries;
    const entries = this.#messageEntries.get(surface.blocks) ?? startingEntries(surface.blocks);
    this.#messageEntries.set(surface.blocks, entries);
    return entries;
  }

  #trigger(surface: Surface): string {
    const fromModal = isView(surface) && surface.type === "modal";
    return this.#state.views.issueTrigger({ user: this.id, channel: surface.channel, fromModal });
  }

  #interact(type: string, surface: Surface | undefined, details: Payload): Promise<Payload> {
    const { name, team = TEAM_ID } = this.#state.workspace.user(this.id);
    return this.#courier.deliver("interactive", {
      type,
      user: { id: this.id, username: name, name, team_id: team },
      team: { id: TEAM_ID, domain: "sandbox" },
      api_app_id: APP_ID,
      is_enterprise_install: false,
      ...(surface && containerPayload(this.#state, surface)),
      ...details,
    });
  }
}

function locate(surface: Surface, { blockId, actionId }: ControlAddress): PlacedControl {
  const named = controlsOf(surface.blocks).filter((each) => each.actionId === actionId);
  // An edit renews generated block ids, and can land between a click and its confirmation.
  const placed = named.find((each) => each.blockId === blockId) ?? (named.length === 1 && named[0]);
  if (!placed) throw new SlackError("not_found", ["that control is no longer there"]);
  return placed;
}
