import { z } from "zod";

export const pauseKind = z.enum(["pipeline", "team", "partition", "pool"]);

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
