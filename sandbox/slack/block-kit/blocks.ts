import { z } from "zod";
import {
  choosers,
  clickables,
  dateTimePicker,
  imageElement,
  imageSource,
  inputsOnly,
  multiChoosers,
} from "./elements.ts";
import { anyText, blockId, characters, kind, list, mrkdwn, oneOf, plainText, richText } from "./text.ts";

const block = (type: string, shape: z.ZodRawShape, optional: z.ZodRawShape = {}): z.ZodObject =>
  kind(type, shape, { block_id: blockId, ...optional });

export const allDistinct = (values: unknown[]): boolean => new Set(values).size === values.length;

const label = characters(20);
const axisChart = z
  .strictObject({
    type: z.enum(["bar", "area", "line"]),
    series: list(
      z.strictObject({ name: label, data: z.array(z.strictObject({ label, value: z.number() })) }),
      12,
    ).refine((series) => allDistinct(series.map(({ name }) => name)), "series names must be unique"),
    axis_config: z.strictObject({
      categories: list(label, 20).refine(allDistinct, "categories must be unique"),
      x_label: characters(50).optional(),
      y_label: characters(50).optional(),
    }),
  })
  .refine(
    ({ series, axis_config: { categories } }) =>
      series.every(
        ({ data }) =>
          data.length === categories.length &&
          categories.every((category) => data.some((point) => point.label === category)),
      ),
    "each series needs exactly one point for each category",
  );
const pieChart = kind("pie", { segments: list(z.strictObject({ label, value: z.number().positive() }), 12) });

const task = z.strictObject({
  type: z.literal("task_card").optional(),
  block_id: blockId.optional(),
  task_id: z.string().min(1),
  title: z.string().min(1),
  status: z.enum(["pending", "in_progress", "complete", "error"]),
  details: richText.optional(),
  output: richText.optional(),
  sources: z.array(kind("url", { url: z.url(), text: z.string().min(1) })).optional(),
});

const cell = oneOf(
  kind("raw_text", { text: z.string().min(1) }),
  kind("raw_number", { value: z.number(), text: z.string().min(1) }),
  richText,
);
const columnSettings = z.strictObject({
  align: z.enum(["left", "center", "right"]).optional(),
  is_wrapped: z.boolean().optional(),
});

/** The blocks that Signalbox emits, each with Slack's limits. Rules that span blocks are in `surfaces.ts`. */
export const anyBlock = oneOf(
  block(
    "section",
    {},
    {
      text: anyText(3000),
      fields: list(anyText(2000), 10),
      accessory: oneOf(...clickables, ...choosers, ...multiChoosers, imageElement),
      expand: z.boolean(),
    },
  ).refine((section) => "text" in section || "fields" in section, "a section needs text or fields"),
  block("header", { text: plainText(150) }),
  block("divider", {}),
  block("context", { elements: list(oneOf(plainText(3000), mrkdwn(3000), imageElement), 10) }),
  block("actions", {
    elements: list(oneOf(...clickables, ...choosers, ...multiChoosers, dateTimePicker), 25),
  }),
  block(
    "input",
    { label: plainText(2000), element: oneOf(...inputsOnly, ...choosers, ...multiChoosers, dateTimePicker) },
    { hint: plainText(2000), optional: z.boolean(), dispatch_action: z.boolean() },
  ),
  block("image", { alt_text: characters(2000) }, { ...imageSource, title: plainText(2000) }),
  richText,
  block("markdown", { text: characters(12_000) }),
  block(
    "table",
    { rows: list(list(cell, 20), 100) },
    { column_settings: z.array(columnSettings.nullable()).max(20) },
  ),
  block("data_visualization", { title: characters(50), chart: oneOf(pieChart, axisChart) }),
  block(
    "plan",
    { title: z.string().min(1) },
    {
      tasks: z
        .array(task)
        .max(50)
        .refine((tasks) => allDistinct(tasks.map(({ task_id }) => task_id)), "task ids must be unique"),
    },
  ),
  task.extend({ type: z.literal("task_card") }),
  block(
    "alert",
    { text: anyText(3000) },
    { level: z.enum(["default", "info", "warning", "error", "success"]) },
  ),
);
