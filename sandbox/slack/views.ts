import { randomUUID } from "node:crypto";
import { withIds } from "./block-kit/controls.ts";
import { checkView, type SaveFixture, type ViewContent } from "./block-kit/surfaces.ts";
import { type Entries, startingEntries } from "./forms.ts";
import { checkImages } from "./messages.ts";
import { SlackError } from "./faults.ts";
import { found, type Workspace } from "./workspace.ts";

const STACK_DEPTH = 3;

export interface View extends ViewContent {
  id: string;
  user: string;
  hash: string;
  /** The conversation that the person was in when it opened. */
  channel?: string;
  entries: Entries;
  revision: number;
}

export const isView = (surface: object): surface is View => "hash" in surface;

interface Trigger {
  user: string;
  channel?: string;
  fromModal: boolean;
}

/** Each person's stack of modals and App Home, and the trigger ids that let an app open a modal. */
export class Views {
  readonly homes = new Map<string, View>();
  readonly #stacks = new Map<string, View[]>();
  readonly #triggers = new Map<string, Trigger & { expiresAt: number; used: boolean }>();
  readonly #workspace: Workspace;
  readonly #triggerLifeMs: number;
  readonly #saveFixture: SaveFixture;

  constructor(workspace: Workspace, triggerLifeMs: number, saveFixture: SaveFixture) {
    this.#workspace = workspace;
    this.#triggerLifeMs = triggerLifeMs;
    this.#saveFixture = saveFixture;
  }

  stackOf(user: string): View[] {
    return this.#stacks.get(user) ?? [];
  }

  // Real time, as for acknowledgements: a test that skips a day must not expire a click in flight.
  issueTrigger(trigger: Trigger): string {
    const id = randomUUID();
    this.#triggers.set(id, { ...trigger, expiresAt: performance.now() + this.#triggerLifeMs, used: false });
    return id;
  }

  open(triggerId: string, content: unknown): View {
    const accepted = this.#accept(content, "modal");
    const { user, channel } = this.#spend(triggerId);
    this.#stacks.set(user, []);
    return this.#stack(user, accepted, channel);
  }

  pushWithTrigger(triggerId: string, content: unknown): View {
    const accepted = this.#accept(content, "modal");
    const { user, channel, fromModal } = this.#spend(triggerId);
    if (!fromModal || this.stackOf(user).length === 0) throw new SlackError("not_found");
    return this.#stack(user, accepted, channel);
  }

  push(onto: View, content: unknown): View {
    return this.#stack(onto.user, this.#accept(content, "modal"), onto.channel);
  }

  update(view: View, content: unknown, hash?: string): View {
    const accepted = this.#accept(content, view.type);
    if (hash && hash !== view.hash) throw new SlackError("hash_conflict");
    const next = this.#build(view.user, accepted, view.channel, view.type === "modal" ? view.entries : {});
    const { id } = view;
    // Changed in place, so that whoever holds the view sees the update.
    for (const key of Object.keys(view)) Reflect.deleteProperty(view, key);
    return Object.assign(view, next, { id });
  }

  publish(user: string, content: unknown, hash?: string): View {
    const current = this.homes.get(user);
    if (current) return this.update(current, content, hash);
    const home = this.#build(user, this.#accept(content, "home"));
    this.homes.set(user, home);
    return home;
  }

  find(id: string | undefined, externalId?: string): View {
    const views = [...[...this.#stacks.values()].flat(), ...this.homes.values()];
    const view = views.find((each) => (id ? each.id === id : externalId && each.external_id === externalId));
    return found(view, "not_found");
  }

  close(view: View, wholeStack: boolean): void {
    this.#stacks.set(view.user, wholeStack ? [] : this.stackOf(view.user).filter((other) => other !== view));
    this.#workspace.changed();
  }

  #spend(triggerId: string): Trigger {
    const trigger = found(this.#triggers.get(triggerId), "invalid_trigger_id");
    if (trigger.used) throw new SlackError("exchanged_trigger_id");
    if (performance.now() > trigger.expiresAt) throw new SlackError("expired_trigger_id");
    trigger.used = true;
    return trigger;
  }

  #accept(content: unknown, surface: View["type"]): ViewContent {
    const view = checkView(content, surface);
    checkImages(this.#workspace, view.blocks);
    this.#saveFixture({ view });
    return view;
  }

  #stack(user: string, content: ViewContent, channel?: string): View {
    if (this.stackOf(user).length >= STACK_DEPTH) throw new SlackError("push_limit_reached");
    const view = this.#build(user, content, channel);
    this.#stacks.set(user, [...this.stackOf(user), view]);
    return view;
  }

  #build(user: string, content: ViewContent, channel?: string, kept?: Entries): View {
    const blocks = withIds(content.blocks);
    return {
      callback_id: "",
      private_metadata: "",
      ...content,
      blocks,
      id: this.#workspace.newId("V"),
      user,
      channel,
      hash: randomUUID(),
      entries: startingEntries(blocks, kept, channel),
      revision: this.#workspace.changed(),
    };
  }
}
