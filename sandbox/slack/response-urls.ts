import { randomUUID } from "node:crypto";
import { type Arguments, SlackError } from "./faults.ts";
import type { Message, Messages } from "./messages.ts";
import { found } from "./workspace.ts";

const USES = 5;
const LIFE_MS = 30 * 60_000;

interface Target {
  user: string;
  channel: string;
  /** The message that was clicked, or the last reply to the command. */
  original?: Message;
  clicked?: boolean;
}

/** Replies to a command or a click, which reach the person even where the app cannot post. */
export class ResponseUrls {
  readonly #issued = new Map<string, Target & { uses: number; expiresAt: number }>();
  readonly #messages: Messages;
  readonly #now: () => number;

  constructor(messages: Messages, now: () => number) {
    this.#messages = messages;
    this.#now = now;
  }

  issue(target: Target): string {
    const id = randomUUID();
    this.#issued.set(id, { ...target, uses: 0, expiresAt: this.#now() + LIFE_MS });
    return id;
  }

  use(id: string, body: Arguments): void {
    const target = found(this.#issued.get(id), "invalid_token");
    if (this.#now() > target.expiresAt) throw new SlackError("expired_url");
    if (++target.uses > USES) throw new SlackError("used_url");
    this.reply(id, body);
  }

  /** Also serves a command's acknowledgement, which does not count as a use. */
  reply(id: string, body: Arguments): void {
    const target = found(this.#issued.get(id), "invalid_token");
    const { original, channel, user, clicked } = target;
    const content = { text: body.text as string | undefined, blocks: body.blocks };
    if (body.delete_original && original) this.#messages.remove(original);
    if (body.delete_original && !content.text && !content.blocks) return;
    // After a click, Slack replaces the message unless it is told not to.
    if (original && !body.delete_original && (body.replace_original ?? clicked))
      return this.#messages.edit(original, content);

    const ephemeralTo = body.response_type === "in_channel" ? undefined : user;
    const thread_ts = (body.thread_ts as string | undefined) ?? original?.thread_ts;
    const posted = this.#messages.post({ channel, ephemeralTo, thread_ts }, content);
    if (!clicked) target.original = posted;
  }
}
