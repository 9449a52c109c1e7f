import type { DataVisualizationBlock, KnownBlock } from "@slack/web-api";
import { type Block, type Blocks, context, message, sections } from "./layout.ts";
import type { Message } from "../src/model/message.ts";

import { bold, clipMiddle, escapeText, join, md, Mrkdwn, type Text } from "./text.ts";
import { clip, count, firstLine } from "../src/model/text/words.ts";

/** What to try in turn when Slack refuses a message: without pictures, without its newer blocks, then as text alone. */
export function simplerForms(original: Message): Message[] {
  const summary = new Mrkdwn(original.text);
  const plain = message(summary, withoutImages(original.blocks));
  const classic = message(summary, plain.blocks.map(classicForm));
  const forms = [original, plain, classic, { text: clipMiddle(textForm(classic), 3800), blocks: [] }];
  const shapes = forms.map(({ blocks }) => JSON.stringify(blocks));
  return forms.filter((_, index) => index > 0 && shapes[index] !== shapes[index - 1]);
}

export function pictureNotShown(description: string, reason?: string): Block {
  return context(md`The picture could not be shown${reason && ` (${clip(reason, 200)})`}: ${description}`)!;
}

export function withoutImages(blocks: Block[]): Block[] {
  return (blocks as KnownBlock[]).map((block) =>
    block.type === "image" ? pictureNotShown(block.alt_text) : block,
  );
}

/** A chart or table as sections, which modals and App Home need too. */
export function classicForm(block: Block): Blocks {
  const known = block as KnownBlock;
  if (known.type === "data_visualization") return sections(chartLines(known));
  if (known.type === "table") {
    const rows = known.rows.map((row) => join(row.map((cell) => ("text" in cell ? cell.text : ""))));
    return sections(rows.map((row, index) => (index === 0 ? bold(row) : row)));
  }
  return [block];
}

function chartLines({ title, chart }: DataVisualizationBlock): Text[] {
  const series = chart.type === "pie" ? [{ name: "Shares", data: chart.segments }] : chart.series;
  return [
    bold(title),
    ...series.map(({ name, data }) => {
      const points = data.filter(({ value }) => value).map(({ label, value }) => `${label}: ${count(value)}`);
      return `${name} · ${points.join(", ") || "none"}`;
    }),
  ];
}

function textForm({ text, blocks }: Message): string {
  const objects = (blocks as KnownBlock[]).flatMap((block) => {
    if (block.type === "section") return [block.text, ...(block.fields ?? [])];
    if (block.type === "header") return [block.text];
    return block.type === "context" ? block.elements : [];
  });
  const parts = objects.flatMap((object) => {
    if (object?.type === "mrkdwn") return [object.text];
    return object?.type === "plain_text" ? [escapeText(object.text)] : [];
  });
  return parts.join("\n").trim() || text;
}

/** For the admins. It leaves out the destination, since a webhook's address is a secret. */
export function unsentMessage(transport: string, reason: string): Message {
  return message(md`⚠️ Signalbox gave up on sending an alert by ${transport}: ${firstLine(reason, 500)}`);
}
