import parseDuration from "parse-duration";
import { z } from "zod";

// Settings that several job types share. They are checked before and after templating, so none transforms its value.

export const duration = z
  .string()
  .refine(
    (text) => /[a-z]/i.test(text) && (parseDuration(text) ?? -1) >= 0,
    "Give a duration such as 30s or 2h",
  );

export function millisecondsOf(text: string): number {
  return parseDuration(text) ?? 0;
}

export const connectionName = z.string().min(1).describe("The name of a connection in signalbox.yml");
