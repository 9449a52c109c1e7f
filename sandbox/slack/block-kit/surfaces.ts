import { isDeepStrictEqual } from "node:util";
import type { types } from "@slack/bolt";
import { z } from "zod";
import { SlackError } from "../faults.ts";
import { allDistinct, anyBlock } from "./blocks.ts";
import { type Control, type Node, nodesOf, optionsOf } from "./controls.ts";
import { plainText } from "./text.ts";
import { createHash } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";

type Surface = "message" | "modal" | "home";
export type Block = types.KnownBlock;

export interface ViewContent {
  type: "modal" | "home";
  blocks: Block[];
  title?: types.PlainTextElement;
  submit?: types.PlainTextElement;
  close?: types.PlainTextElement;
  callback_id?: string;
  private_metadata?: string;
  external_id?: string;
  notify_on_close?: boolean;
  clear_on_close?: boolean;
}

// Slack does not document the cap on a message; refusals have been reported from about this size.
const MESSAGE_BYTES = 12_000;
const VIEW_BYTES = 250_000;
const MOST_BLOCKS = { message: 50, modal: 100, home: 100 };
const MOST_OF_A_KIND = { data_visualization: 2, plan: 1, table: 1 };
const ONLY_ON: Record<string, Surface[]> = {
  data_visualization: ["message"],
  plan: ["message"],
  task_card: ["message"],
  table: ["message"],
  markdown: ["message"],
  alert: ["modal"],
  file_input: ["modal"],
  number_input: ["modal"],
  email_text_input: ["modal"],
  url_text_input: ["modal"],
  datetimepicker: ["message", "modal"],
};

const anyView = {
  blocks: z.array(z.unknown()),
  callback_id: z.string().max(255).optional(),
  private_metadata: z.string().max(3000).optional(),
  external_id: z.string().max(255).optional(),
};
const VIEWS = {
  home: z.strictObject({ type: z.literal("home"), ...anyView }),
  modal: z.strictObject({
    type: z.literal("modal"),
    ...anyView,
    title: plainText(24),
    submit: plainText(24).optional(),
    close: plainText(24).optional(),
    notify_on_close: z.boolean().optional(),
    clear_on_close: z.boolean().optional(),
  }),
};

export const problem = (text: string, pointer: string): string => `[ERROR] ${text} [json-pointer:${pointer}]`;
const bytesOf = (value: unknown): number => Buffer.byteLength(JSON.stringify(value));

export function schemaProblems(schema: z.ZodType, value: unknown, root: string): string[] {
  const issues = schema.safeParse(value).error?.issues ?? [];
  return issues.map(({ message, path }) => problem(message, [root, ...path].join("/")));
}

function* choiceProblems(control: Control): Generator<string> {
  const offered = optionsOf(control);
  if (control.options && control.option_groups) yield "give options or option_groups, not both";
  if (offered.length === 0) yield "must offer at least one option";
  for (const initial of [control.initial_option ?? [], control.initial_options ?? []].flat()) {
    if (!offered.some((option) => isDeepStrictEqual(option, initial)))
      yield `the initial option "${initial.value}" must equal an offered option`;
  }
}

function* nodeProblems(node: Node, surface: Surface): Generator<string> {
  if (ONLY_ON[node.type]?.includes(surface) === false) yield `${node.type} is not allowed in a ${surface}`;
  if (/static_select|checkboxes|radio_buttons/.test(node.type)) yield* choiceProblems(node as Control);
  if (node.type === "image" && "image_url" in node === "slack_file" in node)
    yield "an image needs either image_url or slack_file";
  if (node.type === "actions" && !allDistinct((node.elements as Control[]).flatMap((e) => e.action_id ?? [])))
    yield "action_id must be unique within its block";
}

function blockProblems(blocks: unknown, surface: Surface, root: string): string[] {
  const malformed = schemaProblems(z.array(anyBlock).max(MOST_BLOCKS[surface]), blocks, root);
  if (malformed.length > 0) return malformed;

  const nodes = [...nodesOf(blocks, root)];
  const problems = nodes.flatMap(({ node, pointer }) =>
    [...nodeProblems(node, surface)].map((text) => problem(text, pointer)),
  );
  const ids = (blocks as Block[]).map((block) => block.block_id);
  for (const [index, id] of ids.entries()) {
    if (id && ids.indexOf(id) < index)
      problems.push(problem(`block_id ${id} is used twice`, `${root}/${index}`));
  }
  for (const [type, most] of Object.entries(MOST_OF_A_KIND)) {
    const extra = nodes.filter(({ node }) => node.type === type)[most];
    if (extra) problems.push(problem(`no more than ${most} ${type} in a message`, extra.pointer));
  }
  const secondFocus = nodes.filter(({ node }) => node.focus_on_load)[1];
  if (secondFocus) problems.push(problem("only one element may have focus_on_load", secondFocus.pointer));
  const table = nodes.find(({ node }) => node.type === "table");
  const cells = [...nodesOf(table?.node)].map(({ node }) => (typeof node.text === "string" ? node.text : ""));
  if (table && cells.join("").length > 10_000)
    problems.push(problem("a table holds at most 10000 characters", table.pointer));
  return problems;
}

export function checkMessageBlocks(blocks: unknown): Block[] {
  const problems = blockProblems(blocks, "message", "/blocks");
  if (problems.length > 0) throw new SlackError("invalid_blocks", problems);
  if (bytesOf(blocks) > MESSAGE_BYTES)
    throw new SlackError("msg_blocks_too_long", [`${bytesOf(blocks)} bytes; the limit is ${MESSAGE_BYTES}`]);
  return blocks as Block[];
}

export function checkView(candidate: unknown, surface: "modal" | "home"): ViewContent {
  const problems = schemaProblems(VIEWS[surface], candidate, "/view");
  const view = candidate as ViewContent;
  if (problems.length === 0) problems.push(...blockProblems(view.blocks, surface, "/view/blocks"));
  const cannotSubmit = problems.length === 0 && surface === "modal" && !view.submit;
  if (cannotSubmit && view.blocks.some((block) => block.type === "input"))
    problems.push(problem("a modal with an input block needs submit", "/view"));
  if (problems.length > 0) throw new SlackError("invalid_arguments", problems);
  if (bytesOf(view) > VIEW_BYTES) throw new SlackError("view_too_large");
  return view;
}

export type SaveFixture = (payload: { blocks: unknown } | { view: unknown }) => void;

/**
 * Saves accepted Block Kit for `scripts/validate-blocks.ts`. Payloads that differ only in their words
 * share a file, which keeps a whole test run to a number that Slack's rate limit allows.
 */
export function fixturesIn(folder: string | undefined): SaveFixture {
  return (payload) => {
    if (!folder) return;
    const shape = [...nodesOf(payload)].map(({ node, pointer }) => [pointer, node.type, Object.keys(node)]);
    const name = createHash("sha256").update(JSON.stringify(shape)).digest("hex").slice(0, 12);
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, `${name}.json`), JSON.stringify(payload, null, 2));
  };
}
