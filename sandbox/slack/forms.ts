import type { types } from "@slack/bolt";
import { z } from "zod";
import { type Control, controlsOf, type Option, type PlacedControl } from "./block-kit/controls.ts";
import { SlackError } from "./faults.ts";

/** What a person has put into one control: text, a date, ids (of people, channels or files) or options. */
export type Entry = string | number | string[] | Option | Option[] | null;
/** Entries by block id, then action id. */
export type Entries = Record<string, Record<string, Entry>>;

/** For each control that holds a value: where its initial value is, and what payloads call the value. */
const VALUE_NAMES: Record<string, [initial: string, sent: string]> = {
  plain_text_input: ["initial_value", "value"],
  number_input: ["initial_value", "value"],
  url_text_input: ["initial_value", "value"],
  email_text_input: ["initial_value", "value"],
  static_select: ["initial_option", "selected_option"],
  external_select: ["initial_option", "selected_option"],
  radio_buttons: ["initial_option", "selected_option"],
  multi_static_select: ["initial_options", "selected_options"],
  multi_external_select: ["initial_options", "selected_options"],
  checkboxes: ["initial_options", "selected_options"],
  users_select: ["initial_user", "selected_user"],
  multi_users_select: ["initial_users", "selected_users"],
  channels_select: ["initial_channel", "selected_channel"],
  multi_channels_select: ["initial_channels", "selected_channels"],
  conversations_select: ["initial_conversation", "selected_conversation"],
  multi_conversations_select: ["initial_conversations", "selected_conversations"],
  datepicker: ["initial_date", "selected_date"],
  timepicker: ["initial_time", "selected_time"],
  datetimepicker: ["initial_date_time", "selected_date_time"],
  file_input: ["initial_files", "files"],
};

export const holdsMany = ({ type }: Control): boolean => /^multi_|checkboxes|file_input/.test(type);
const isEmpty = (entry: Entry | undefined): boolean =>
  Array.isArray(entry) ? entry.length === 0 : (entry ?? "") === "";

const entryOf = (entries: Entries, { blockId, actionId }: PlacedControl): Entry =>
  entries[blockId]?.[actionId] ?? null;

export function enter(entries: Entries, { blockId, actionId }: PlacedControl, entry: Entry): void {
  entries[blockId] = { ...entries[blockId], [actionId]: entry };
}

function initialEntry(control: Control, initialName: string, channel?: string): Entry {
  const initial = Reflect.get(control, initialName) as Entry | undefined;
  if (initial !== undefined) return initial;
  const here = control.default_to_current_conversation && channel ? [channel] : [];
  return holdsMany(control) ? here : (here[0] ?? null);
}

/** A control whose ids survive an update keeps its value, whatever initial value it is given now. */
export function startingEntries(blocks: types.KnownBlock[], kept: Entries = {}, channel?: string): Entries {
  const entries: Entries = {};
  for (const placed of controlsOf(blocks)) {
    const names = VALUE_NAMES[placed.control.type];
    const before = entryOf(kept, placed);
    if (names)
      enter(entries, placed, isEmpty(before) ? initialEntry(placed.control, names[0], channel) : before);
  }
  return entries;
}

/** A control's value as an action or `state.values` carries it. */
export function sentValue(control: Control, entry: Entry): Record<string, unknown> {
  const name = VALUE_NAMES[control.type]?.[1] ?? "selected_option";
  return { type: control.type, [name]: isEmpty(entry) ? (holdsMany(control) ? [] : null) : entry };
}

export function stateValues(
  blocks: types.KnownBlock[],
  entries: Entries,
  describeFile: (id: string) => unknown,
): Record<string, Record<string, unknown>> {
  const values: Record<string, Record<string, unknown>> = {};
  for (const placed of controlsOf(blocks).filter(({ control }) => control.type in VALUE_NAMES)) {
    const value = sentValue(placed.control, entryOf(entries, placed));
    if (Array.isArray(value.files)) value.files = value.files.map(describeFile);
    values[placed.blockId] = { ...values[placed.blockId], [placed.actionId]: value };
  }
  return values;
}

function textProblem(control: Control, text: string): string | undefined {
  const { type, min_length = 0, max_length = 3000, min_value, max_value } = control;
  if (text.length < min_length) return `Enter at least ${min_length} characters.`;
  if (text.length > max_length) return `Enter at most ${max_length} characters.`;
  if (type === "url_text_input" && !z.url().safeParse(text).success) return "Enter a valid URL.";
  if (type === "email_text_input" && !z.email().safeParse(text).success)
    return "Enter a valid email address.";
  if (type !== "number_input") return undefined;
  if (!/^-?\d*\.?\d+$/.test(text)) return "Enter a number.";
  if (!control.is_decimal_allowed && text.includes(".")) return "Enter a whole number.";
  if (Number(text) < Number(min_value)) return `Enter a number no smaller than ${min_value}.`;
  if (Number(text) > Number(max_value)) return `Enter a number no larger than ${max_value}.`;
  return undefined;
}

function entryProblem(control: Control, entry: Entry): string | undefined {
  const most = control.max_selected_items ?? control.max_files ?? Infinity;
  if (Array.isArray(entry) && entry.length > most) return `Choose at most ${most}.`;
  return typeof entry === "string" ? textProblem(control, entry) : undefined;
}

/** What Slack's own client refuses to submit, by block id. The app never hears of these. */
export function formErrors(blocks: types.KnownBlock[], entries: Entries): Record<string, string> {
  const errors: Record<string, string> = {};
  for (const placed of controlsOf(blocks)) {
    if (placed.block.type !== "input") continue;
    const entry = entryOf(entries, placed);
    const whenEmpty = placed.block.optional ? undefined : "Please complete this required field.";
    const error = isEmpty(entry) ? whenEmpty : entryProblem(placed.control, entry);
    if (error) errors[placed.blockId] = error;
  }
  return errors;
}

/** An error that names no input block would leave the person with a modal that does nothing. */
export function fieldErrors(blocks: types.KnownBlock[], errors: unknown): Record<string, string> {
  const named = Object.entries(errors ?? {});
  const inputs = blocks.filter((block) => block.type === "input").map((block) => block.block_id);
  const usable = named.every(([id, text]) => inputs.includes(id) && typeof text === "string" && text);
  if (named.length > 0 && usable) return Object.fromEntries(named);
  const problem = `errors must map input block ids to text: ${JSON.stringify(errors)}`;
  throw new SlackError("invalid_response", [problem]);
}
