import type { ZodObject, z } from "zod";
import type { Views } from "../../model/console.ts";
import type { Actor } from "../../model/permissions.ts";
import type { Settings } from "../../model/settings.ts";
import type { Services } from "../../services.ts";
import type { Reading } from "./live.ts";

export interface Look {
  /** On the console's own connections. */
  services: Services;
  actor: Actor;
  live: Reading;
}

/** One thing that a page shows. Its answer is shared between people, so it must not depend on who asks. */
export interface View {
  name: string;
  query: ZodObject;
  read(look: Look, query: unknown): Promise<unknown>;
}

export function view<Name extends keyof Views, Query extends ZodObject>(
  name: Name,
  query: Query,
  read: (look: Look, query: z.output<Query>) => Promise<Views[Name][1]>,
): View {
  return { name, query, read };
}

/** An extension's part of the console. Its pages are in `console/extensions/<name>/`. */
export interface ConsolePart {
  views: View[];
  /** Other sites that its pages may load pictures from. */
  imageOrigins(settings: Settings): string[];
}
