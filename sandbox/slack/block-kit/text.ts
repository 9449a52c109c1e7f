import { z } from "zod";

export const characters = (max: number): z.ZodString => z.string().min(1).max(max);

export const list = <Item extends z.ZodType>(item: Item, max: number): z.ZodArray<Item> =>
  z.array(item).min(1).max(max);

export const plainText = (max: number): z.ZodObject =>
  z.strictObject({ type: z.literal("plain_text"), text: characters(max), emoji: z.boolean().optional() });

export const mrkdwn = (max: number): z.ZodObject =>
  z.strictObject({ type: z.literal("mrkdwn"), text: characters(max), verbatim: z.boolean().optional() });

export const anyText = (max: number): z.ZodType =>
  z.discriminatedUnion("type", [plainText(max), mrkdwn(max)]);

/** One kind of block or element. Slack refuses properties that it does not know. */
export const kind = (type: string, shape: z.ZodRawShape, optional: z.ZodRawShape = {}): z.ZodObject =>
  z.strictObject({ type: z.literal(type), ...shape, ...z.object(optional).partial().shape });

export const oneOf = (...kinds: z.ZodObject[]): z.ZodType =>
  z.discriminatedUnion("type", kinds as [z.ZodObject]);

export const blockId = characters(255);

const style = z.partialRecord(z.enum(["bold", "italic", "strike", "code", "underline"]), z.boolean());
const run = kind("text", { text: z.string().min(1) }, { style });
const link = kind("link", { url: z.string().min(1) }, { text: z.string(), unsafe: z.boolean(), style });
const inline = oneOf(
  run,
  link,
  kind("emoji", { name: z.string() }, { unicode: z.string(), style }),
  kind("user", { user_id: z.string() }, { style }),
  kind("usergroup", { usergroup_id: z.string() }, { style }),
  kind("channel", { channel_id: z.string() }, { style }),
  kind("broadcast", { range: z.enum(["here", "channel", "everyone"]) }, { style }),
  kind("date", { timestamp: z.int(), format: z.string() }, { url: z.url(), fallback: z.string(), style }),
);
const border = z.literal([0, 1]);
const paragraph = kind("rich_text_section", { elements: z.array(inline).min(1) });
const richTextPart = oneOf(
  paragraph,
  kind(
    "rich_text_list",
    { style: z.enum(["bullet", "ordered"]), elements: z.array(paragraph).min(1) },
    { indent: z.int().min(0).max(8), offset: z.int().min(0), border },
  ),
  kind("rich_text_quote", { elements: z.array(inline).min(1) }, { border }),
  kind(
    "rich_text_preformatted",
    { elements: z.array(oneOf(run, link)).min(1) },
    { border, language: z.string() },
  ),
);

export const richText = kind("rich_text", { elements: z.array(richTextPart).min(1) }, { block_id: blockId });
