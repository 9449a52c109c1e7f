import type {
  Checkboxes,
  Datepicker,
  ExternalSelect,
  HomeView,
  InputBlock,
  ModalView,
  PlainTextInput,
  StaticSelect,
} from "@slack/web-api";
import { type Blocks, type Choice, choiceOf, fit, flatten, option, plainText, type Room } from "./layout.ts";

// One block is kept free for a notice.
const VIEW_ROOM: Room = { blocks: 99, bytes: 200_000 };

export interface ModalParts {
  title: string;
  /** The view handler that takes the submission. */
  callbackId?: string;
  submit?: string | undefined;
  close?: string;
  /** Any JSON, up to about 2,800 characters. It comes back as the handler's `metadata`. */
  metadata?: unknown;
  /** Its handler is slow, and asks with `refuseIfClosed` whether the person has given up. */
  cancellable?: boolean;
  blocks: Blocks;
}

export function modal(parts: ModalParts): ModalView {
  const { title, callbackId, submit, close, metadata, cancellable, blocks } = parts;
  return {
    type: "modal",
    title: plainText(title, 24),
    close: plainText(close ?? (submit ? "Cancel" : "Close"), 24),
    ...(submit && { submit: plainText(submit, 24) }),
    ...(cancellable && { notify_on_close: true }),
    ...(callbackId && { callback_id: callbackId }),
    ...(metadata !== undefined && { private_metadata: JSON.stringify(metadata) }),
    blocks: fit(flatten(blocks), VIEW_ROOM),
  };
}

export function home(blocks: Blocks, metadata?: unknown): HomeView {
  return {
    type: "home",
    blocks: fit(flatten(blocks), VIEW_ROOM),
    ...(metadata !== undefined && { private_metadata: JSON.stringify(metadata) }),
  };
}

export interface InputOptions {
  hint?: string | undefined;
  optional?: boolean;
  /** Sends an action, under the element's action id, as soon as it changes. */
  dispatch?: boolean;
}

export function input(
  id: string,
  label: string,
  element: InputBlock["element"],
  { hint, optional, dispatch }: InputOptions = {},
): InputBlock {
  return {
    type: "input",
    block_id: id,
    label: plainText(label, 2000),
    element: { action_id: id, ...element },
    ...(hint && { hint: plainText(hint, 2000) }),
    ...(optional && { optional }),
    ...(dispatch && { dispatch_action: true }),
  };
}

export function textBox(
  parts: { initial?: string | undefined; placeholder?: string | undefined; multiline?: boolean } = {},
): PlainTextInput {
  return {
    type: "plain_text_input",
    ...(parts.initial && { initial_value: parts.initial }),
    ...(parts.placeholder && { placeholder: plainText(parts.placeholder, 150) }),
    ...(parts.multiline && { multiline: true }),
  };
}

export function select(choices: Choice[], initial?: string): StaticSelect {
  const options = choices.slice(0, 100).map(option);
  const chosen = options.find(({ value }) => value === initial);
  return { type: "static_select", options, ...(chosen && { initial_option: chosen }) };
}

/** A type-ahead picker, fed by the option source of that id. */
export function search(
  sourceId: string,
  parts: { initial?: Choice | string | undefined; placeholder?: string } = {},
): ExternalSelect {
  const { initial, placeholder = "Type to search" } = parts;
  return {
    type: "external_select",
    action_id: sourceId,
    min_query_length: 0,
    placeholder: plainText(placeholder, 150),
    ...(initial && { initial_option: option(typeof initial === "string" ? choiceOf(initial) : initial) }),
  };
}

export function searchMany(sourceId: string, initial: Choice[]): InputBlock["element"] {
  const chosen = initial.length > 0 && { initial_options: initial.map(option) };
  return { ...search(sourceId), type: "multi_external_select", ...chosen };
}

export function checkboxes(choices: Choice[], ticked: string[] = []): Checkboxes {
  const options = choices.map(option);
  const initial = options.filter(({ value }) => ticked.includes(value!));
  return { type: "checkboxes", options, ...(initial.length > 0 && { initial_options: initial }) };
}

export function datePicker(initial?: string): Datepicker {
  return { type: "datepicker", ...(initial && { initial_date: initial }) };
}
