import { slug } from "./key.ts";
import type { KnownOperator } from "./operations/read.ts";

export const CITY_PLACEHOLDER = "‹city›";

/** The operator's feed URL with the city left open, if its newest city's URL has that city's name in it. */
export function urlPatternOf({ cities: [newest] }: KnownOperator): string | undefined {
  if (!newest) return undefined;
  const { origin, pathname, search } = new URL(newest.mdsUrl);
  const segments = pathname.split("/");
  const at = segments.lastIndexOf(slug(newest.name));
  return at < 0 ? undefined : origin + segments.with(at, CITY_PLACEHOLDER).join("/") + search;
}
