import type { DataVisualizationBlock, KnownBlock } from "@slack/web-api";
import { type Block, type Blocks, isPicture, sections } from "./layout.ts";
import { message, type Message } from "./message.ts";

import { bold, clipMiddle, escapeText, join, md, Mrkdwn, type Text } from "./text.ts";
import { count } from "./words.ts";

/** What to try in turn when Slack refuses a message: without its newer blocks and pictures, then as text alone. */
export function simplerForms(original: Message): { text: string; blocks: Block[] }[] {
  const classic = message(
    new Mrkdwn(original.text),
    original.blocks.map((block) =>
      isPicture(block) ? sections([md`_The picture could not be shown: ${block.alt}_`]) : classicForm(block),
    ),
  );
  const asText = { text: clipMiddle(textForm(classic), 3900), blocks: [] };
  return JSON.stringify(classic.blocks) === JSON.stringify(original.blocks) ? [asText] : [classic, asText];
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
