import { z } from "zod";
import type { Json } from "../../model/json.ts";
import { Refusal } from "../../model/errors.ts";
import { PAUSE_KINDS } from "../../model/pause.ts";

// Fields and schemas that several calls share.

export const instant = z.iso
  .datetime({ offset: true, error: "expected a time with its offset, such as 2027-03-05T02:00:00Z" })
  .transform((text) => new Date(text));

export const isoDate = z.iso.date({ error: "expected a date such as 2027-03-05" });

export const name = z.string().min(1).max(200);

export const reason = z.string().max(2000).optional().describe("For the audit trail");

/** A body has been parsed from JSON already, so there is nothing left to check. */
export const json = z.custom<Json>();
export const jsonObject = z.record(z.string(), json);

export const count = z.coerce.number().int().min(1).max(1_000_000);

export const page = {
  limit: z.coerce.number().int().min(1).max(1000).optional(),
  cursor: z.string().optional().describe("The `next` of the page before"),
};

export const pauseKind = z.enum(PAUSE_KINDS);

export const pauseSchema = z.object({
  id: z.number(),
  kind: pauseKind,
  target: z.string(),
  set: z.string().nullish(),
  startsAt: z.date(),
  endsAt: z.date().nullable(),
  pausedBy: z.string(),
  reason: z.string().nullable(),
});

/** An id in a path. `what` completes "There is no …". */
export function idOf(text: string, what: string): number {
  if (/^\d{1,15}$/.test(text)) return Number(text);
  throw new Refusal("not_found", `There is no ${what} "${text.slice(0, 100)}".`);
}
