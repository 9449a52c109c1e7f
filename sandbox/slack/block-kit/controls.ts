import { randomBytes } from "node:crypto";
import type { types } from "@slack/bolt";

export type Option = types.Option;

/** Any interactive element, with the properties that the sandbox acts on. */
export interface Control {
  type: string;
  action_id?: string;
  text?: types.PlainTextElement;
  placeholder?: types.PlainTextElement;
  value?: string;
  options?: Option[];
  option_groups?: { options: Option[] }[];
  initial_option?: Option;
  initial_options?: Option[];
  default_to_current_conversation?: boolean;
  min_query_length?: number;
  max_selected_items?: number;
  max_files?: number;
  min_length?: number;
  max_length?: number;
  min_value?: string;
  max_value?: string;
  is_decimal_allowed?: boolean;
}

export interface PlacedControl {
  block: types.KnownBlock;
  blockId: string;
  actionId: string;
  control: Control;
}

export function optionsOf(offer: Pick<Control, "options" | "option_groups">): Option[] {
  return offer.options ?? offer.option_groups?.flatMap((group) => group.options) ?? [];
}

function controlsIn(block: types.KnownBlock): Control[] {
  if (block.type === "actions") return block.elements as Control[];
  if (block.type === "input") return [block.element as Control];
  if (block.type === "section" && block.accessory && block.accessory.type !== "image")
    return [block.accessory as Control];
  return [];
}

export function controlsOf(blocks: types.KnownBlock[]): PlacedControl[] {
  return blocks.flatMap((block) =>
    controlsIn(block).map((control) => ({
      block,
      blockId: block.block_id ?? "",
      actionId: control.action_id ?? "",
      control,
    })),
  );
}

/** Slack makes up the ids that an app leaves out. */
export function withIds(blocks: types.KnownBlock[]): types.KnownBlock[] {
  const copy = structuredClone(blocks);
  for (const block of copy) {
    block.block_id ??= randomBytes(4).toString("base64url");
    for (const control of controlsIn(block)) control.action_id ??= randomBytes(4).toString("base64url");
  }
  return copy;
}

export type Node = Record<string, unknown> & { type: string };

/** Every typed object in a piece of Block Kit, parents first, with its JSON pointer. */
export function* nodesOf(value: unknown, pointer = ""): Generator<{ node: Node; pointer: string }> {
  if (typeof value !== "object" || value === null) return;
  if ("type" in value) yield { node: value as Node, pointer };
  for (const [key, child] of Object.entries(value)) yield* nodesOf(child, `${pointer}/${key}`);
}
