import { controlsOf } from "../../sandbox/slack/block-kit/controls.ts";
import type { Surface } from "../../sandbox/slack/person.ts";

const decoded = (text: string) =>
  text
    .replace(/<!date\^[^|>]*\|([^>]*)>/g, "$1")
    .replaceAll("&lt;", "<")
    .replaceAll("&gt;", ">")
    .replaceAll("&amp;", "&");

const joined = (parts: unknown[], separator: string) => parts.map(words).filter(Boolean).join(separator);

function words(node: any): string {
  if (node === undefined || node === null) return "";
  if (typeof node === "string") return node;
  // Slack may fold a section that does not ask to be expanded.
  const lines = node.type === "section" && !node.expand ? (node.text?.text.split("\n") ?? []) : [];
  if (lines.length > 5)
    return words({ ...node, expand: true, text: { ...node.text, text: `${lines.slice(0, 5).join("\n")}…` } });
  switch (node.type) {
    case "mrkdwn":
      return decoded(node.text);
    case "button":
      return `[${node.text.text}]`;
    case "overflow":
      return `[⋯ ${joined(node.options, " · ")}]`;
    case "user":
      return `<@${node.user_id}>`;
    case "usergroup":
      return `<!subteam^${node.usergroup_id}>`;
    case "channel":
      return `<#${node.channel_id}>`;
    case "emoji":
      return `:${node.name}:`;
    case "rich_text_section":
    case "rich_text_quote":
    case "rich_text_preformatted":
      return joined(node.elements, "");
    case "actions":
    case "context":
      return joined(node.elements, " ");
    case "checkboxes":
    case "radio_buttons":
      return joined(node.options, "\n");
    case "table":
      return node.rows.map((row: unknown[]) => row.map(words).join(" | ")).join("\n");
    default: {
      const { title, label, text, fields = [], elements = [], tasks = [], element, accessory, hint } = node;
      const own = text ?? node.fallback ?? node.alt_text ?? node.url ?? node.placeholder;
      const rest = [node.description, node.details, node.output, element, accessory, hint];
      return joined([title, label, own, ...fields, ...elements, ...tasks, ...rest], "\n");
    }
  }
}

/** What a reader sees: a view's title and the blocks, or the text of a message that has none. */
export function textOf(surface: Surface): string {
  if ("hash" in surface) return joined([surface.title, ...surface.blocks], "\n");
  return surface.blocks.length > 0 ? joined(surface.blocks, "\n") : decoded(surface.text);
}

export function buttonsOf(surface: Surface): string[] {
  return controlsOf(surface.blocks).flatMap(({ control }) =>
    control.type === "button" && control.text ? [control.text.text] : [],
  );
}
