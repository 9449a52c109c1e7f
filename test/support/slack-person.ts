import {
  controlsOf,
  type Option,
  optionsOf,
  type PlacedControl,
} from "../../sandbox/slack/block-kit/controls.ts";
import { enter, type Entry, holdsMany } from "../../sandbox/slack/forms.ts";
import type { Message } from "../../sandbox/slack/messages.ts";
import type { Person, Submission, Surface } from "../../sandbox/slack/person.ts";
import type { SlackSandbox } from "../../sandbox/slack/sandbox.ts";
import type { View } from "../../sandbox/slack/views.ts";
import { directChannelId } from "../../sandbox/slack/workspace.ts";
import { textOf } from "./slack-text.ts";
import { type Match, waitFor } from "./slack-wait.ts";

type Value = string | number | boolean | string[] | null;

function findControl(surface: Surface, name: string): PlacedControl {
  const controls = controlsOf(surface.blocks);
  const labelOf = ({ block }: PlacedControl) => (block.type === "input" ? block.label.text : undefined);
  const placed =
    controls.find((each) => [labelOf(each), each.control.text?.text].includes(name)) ??
    controls.find((each) => [each.actionId, each.blockId, each.control.placeholder?.text].includes(name)) ??
    controls.find(({ control }) => control.type === "overflow" && findOption(optionsOf(control), name));
  if (!placed) throw new Error(`Nothing is called "${name}" in:\n${textOf(surface)}`);
  return placed;
}

const findOption = (options: Option[], name: string) =>
  options.find(({ text, value }) => value === name || text.text === name);

/** One person in a test. Their waits look only at what has happened since they last did something. */
export class TestPerson {
  readonly id: string;
  readonly #sandbox: SlackSandbox;
  readonly #person: Person;
  readonly #channel: string;
  readonly #lastActed: Map<string, number>;

  constructor(sandbox: SlackSandbox, id: string, channel: string, lastActed: Map<string, number>) {
    this.id = id;
    this.#sandbox = sandbox;
    this.#person = sandbox.person(id);
    this.#channel = directChannelId(channel);
    this.#lastActed = lastActed;
  }

  get modals(): View[] {
    return this.#sandbox.state.views.stackOf(this.id);
  }

  /** A person cannot type while a modal is open, so any that a test left open is dismissed first. */
  async command(line: string, { raw = false } = {}): Promise<void> {
    if (this.modals[0]) this.#sandbox.state.views.close(this.modals[0], true);
    await this.#acting().command(this.#channel, line, raw);
  }

  /** Posts a message, in the thread of `parent` if given. */
  say(text: string, parent?: Message): Promise<Message> {
    return this.#acting().say(parent?.channel ?? this.#channel, text, parent?.ts);
  }

  shortcut(name: string): Promise<void> {
    return this.#acting().shortcut(name);
  }

  /** By default the private reply, so that an alert or digest that lands meanwhile is not taken for it. */
  async ask(
    line: string,
    match: Match<Message> = ({ ephemeralTo }) => ephemeralTo === this.id,
  ): Promise<Message> {
    await this.command(line);
    return this.reply(match);
  }

  reply(match?: Match<Message>): Promise<Message> {
    const visible = () =>
      this.#sandbox.state.messages.visibleTo(this.id).filter(({ user }) => user !== this.id);
    return waitFor(this.#sandbox, `a reply to ${this.id}`, () => this.#fresh(visible()), match);
  }

  modal(match?: Match<View>): Promise<View> {
    return waitFor(this.#sandbox, `a modal for ${this.id}`, () => this.modals.slice(-1), match);
  }

  async openHome(match?: Match<View>): Promise<View> {
    await this.#acting().openApp("home");
    return this.home(match);
  }

  home(match?: Match<View>): Promise<View> {
    const homes = () => [...this.#sandbox.state.views.homes.values()].filter(({ user }) => user === this.id);
    return waitFor(this.#sandbox, `the App Home of ${this.id}`, () => this.#fresh(homes()), match);
  }

  async click(surface: Surface, name: string): Promise<void> {
    const placed = findControl(surface, name);
    await this.#acting().act(surface, placed, findOption(optionsOf(placed.control), name));
  }

  async choose(surface: Surface, name: string, value: Value): Promise<void> {
    const placed = findControl(surface, name);
    const entry = await this.#entryFor(surface, placed, value);
    await this.#acting().act(surface, placed, entry);
  }

  search(surface: Surface, name: string, query: string): Promise<Option[]> {
    return this.#person.search(surface, findControl(surface, name), query);
  }

  async submit(view: View, values: Record<string, Value> = {}): Promise<Submission> {
    for (const [name, value] of Object.entries(values)) {
      const placed = findControl(view, name);
      enter(view.entries, placed, await this.#entryFor(view, placed, value));
    }
    return this.#acting().submit(view);
  }

  async closeModal(): Promise<void> {
    await this.#acting().close(await this.modal());
  }

  upload(name: string, content: string | Uint8Array): string {
    return this.#person.upload(name, content);
  }

  #acting(): Person {
    this.#lastActed.set(this.id, this.#sandbox.workspace.revision);
    return this.#person;
  }

  #fresh<T extends Surface>(surfaces: T[]): T[] {
    return surfaces.filter(({ revision }) => revision > (this.#lastActed.get(this.id) ?? 0));
  }

  async #entryFor(surface: Surface, placed: PlacedControl, value: Value): Promise<Entry> {
    const { control } = placed;
    if (value === null || value === false) return null;
    if (value === true) return optionsOf(control);
    if (control.type === "datetimepicker") return Number(value);
    const names = [value].flat().map(String);
    const hasOptions = /static|external|checkboxes|radio|overflow/.test(control.type);
    const picked = hasOptions
      ? await Promise.all(names.map((name) => this.#pick(surface, placed, name)))
      : names;
    return holdsMany(control) ? picked : (picked[0] ?? null);
  }

  async #pick(surface: Surface, placed: PlacedControl, name: string): Promise<Option> {
    const external = placed.control.type.includes("external");
    const offered = external ? await this.#person.search(surface, placed, name) : optionsOf(placed.control);
    const option = findOption(offered, name);
    if (option) return option;
    throw new Error(`"${name}" is not offered: ${offered.map(({ text }) => text.text).join(", ")}`);
  }
}
