import type { View } from "@slack/web-api";
import { type Block, context } from "./layout.ts";
import type { Message } from "../src/model/message.ts";
import { bold, md } from "./text.ts";

// Several installations can share a workspace, each with its own `slack.suffix`.

/**
 * Holds the place of the suffix until the text is sent. Unicode keeps this code point for a program's own use, so
 * a "/rerun" in someone's reason or in a log is left as it is.
 */
const SUFFIX = "\ufdd0";
const LABEL = "signalbox-environment";

/** How any text for Slack names a slash command: `slash("pipelines", "help")`. */
export function slash(name: string, words = ""): string {
  return `/${name}${SUFFIX} ${words}`.trim();
}

/** How any text for Slack names the bot. */
export const BOT = `@Signalbox${SUFFIX}`;
export const INVITE = `/invite ${BOT}`;

export function suffixed(name: string, suffix: string | undefined): string {
  return suffix ? `${name}-${suffix}` : name;
}

/** Puts the suffix into every name in a text, or in the texts of any JSON. */
export function withSuffix<Content>(content: Content, suffix: string | undefined): Content {
  return JSON.parse(JSON.stringify(content).replaceAll(SUFFIX, suffixed("", suffix))) as Content;
}

/** For a notification, or wherever there are no blocks. */
export function labelledText(text: string, suffix: string | undefined): string {
  return withSuffix(suffix ? `[${suffix}] ${text}` : text, suffix);
}

function labelledBlocks(blocks: Block[], suffix: string | undefined, most: number): Block[] {
  // A form that is shown again brings its label along.
  const own = withSuffix(blocks, suffix).filter(({ block_id }) => block_id !== LABEL);
  if (!suffix || own.length === 0 || own.length >= most) return own;
  return [{ ...context(md`🏷️ ${bold(suffix)}`)!, block_id: LABEL }, ...own];
}

export function labelledMessage({ text, blocks }: Message, suffix: string | undefined): Message {
  return { text: labelledText(text, suffix), blocks: labelledBlocks(blocks, suffix, 50) };
}

export function labelledView(view: View, suffix: string | undefined): View {
  return { ...view, blocks: labelledBlocks(view.blocks, suffix, 100) };
}
