import type { DataVisualizationBlock, TableBlock } from "@slack/web-api";
import { clip } from "../src/model/text/words.ts";

// Slack's newer blocks, for messages only. fallbacks.ts rewrites each for a workspace that refuses it.

export interface Chart {
  title: string;
  /** Up to 20, each different. */
  categories: string[];
  /** Up to 12, with one value for each category. */
  series: { name: string; values: number[] }[];
}

export function chart({ title, categories, series }: Chart): DataVisualizationBlock | undefined {
  const labels = categories.slice(0, 20).map((category) => clip(category, 20));
  if (labels.length === 0 || series.length === 0) return undefined;
  return {
    type: "data_visualization",
    title: clip(title, 50),
    chart: {
      type: "bar",
      axis_config: { categories: labels },
      series: series.slice(0, 12).map(({ name, values }) => ({
        name: clip(name, 20),
        data: labels.map((label, index) => ({ label, value: values[index] ?? 0 })),
      })),
    },
  };
}

/** Leaves out the rows that would take the message past its size; pass the most important first. */
export function table(heading: string[], rows: (string | number)[][]): TableBlock {
  const cells = [heading, ...rows.slice(0, 99)].map((row) =>
    row.map((cell) => ({ type: "raw_text" as const, text: clip(String(cell), 200) || "–" })),
  );
  let bytes = 0;
  return {
    type: "table",
    column_settings: heading.map(() => ({ is_wrapped: true })),
    rows: cells.filter((row) => (bytes += Buffer.byteLength(JSON.stringify(row))) < 7000),
  };
}
