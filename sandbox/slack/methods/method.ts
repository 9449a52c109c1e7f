import { z } from "zod";
import { schemaProblems } from "../block-kit/surfaces.ts";
import { type Arguments, SlackError } from "../faults.ts";
import type { Payload } from "../payloads.ts";
import type { SlackState } from "../state.ts";

/** The calls a minute that each of Slack's rate limit tiers allows. */
export const TIER = { 2: 20, 3: 50, 4: 100 };

interface Terms {
  scope?: string;
  perMinute?: number;
  /** Default: the bot token. */
  token?: "app" | "none";
}

export interface Method extends Terms {
  run(state: SlackState, args: Arguments): Payload;
}

/** Forms carry booleans as words. */
export const flag = z.union([z.boolean(), z.stringbool()]).optional();

export function method<Shape extends z.ZodRawShape>(
  terms: Terms,
  shape: Shape,
  run: (state: SlackState, args: z.output<z.ZodObject<Shape>>) => Payload,
): Method {
  const schema = z.object(shape);
  return {
    ...terms,
    run(state, args) {
      const parsed = schema.safeParse(args);
      if (!parsed.success) throw new SlackError("invalid_arguments", schemaProblems(schema, args, ""));
      return run(state, parsed.data);
    },
  };
}

/** The arguments of a method that lists a page at a time. */
export const listing = {
  limit: z.coerce.number().min(1).max(999).default(100),
  cursor: z.coerce.number().default(0),
};

export function pageOf<Item>(
  all: Item[],
  { limit, cursor }: { limit: number; cursor: number },
): [Item[], Payload] {
  const end = cursor + limit;
  return [
    all.slice(cursor, end),
    { response_metadata: { next_cursor: end < all.length ? String(end) : "" } },
  ];
}
