import type { KnownOperator } from "./tables/markets.ts";

import { createHash } from "node:crypto";

/** Latin letters that Unicode does not split into a plain letter and an accent. */
const PLAIN_SPELLINGS: Record<string, string> = {
  ß: "ss",
  æ: "ae",
  œ: "oe",
  ø: "o",
  ł: "l",
  đ: "d",
  ð: "d",
  þ: "th",
  ı: "i",
  ħ: "h",
};

/**
 * An ASCII name that ignores case, Latin accents and punctuation. Letters of other scripts become a hash of
 * the name, so that 東京 and 大阪 differ and no transliteration table can ever change a key.
 */
export function slug(name: string): string {
  const words =
    name
      .normalize("NFKD")
      .toLowerCase()
      .replace(/(?<=\p{Script=Latin})\p{M}+|['’]/gu, "")
      .replace(/[ßæœøłđðþıħ]/g, (letter) => PLAIN_SPELLINGS[letter] ?? letter)
      .match(/[\p{L}\p{M}\p{N}]+/gu) ?? [];
  const plain = words.filter((word) => /^[a-z0-9]+$/.test(word));
  if (plain.length === words.length) return plain.join("-");
  return [...plain, createHash("sha256").update(words.join("-")).digest("hex").slice(0, 10)].join("-");
}

export function marketKey(operator: string, city: string): string {
  return `${slug(operator)}-${slug(city)}`;
}

export const CITY_PLACEHOLDER = "‹city›";

/** The operator's feed URL with the city left open, if its newest city's URL has that city's name in it. */
export function urlPatternOf({ cities: [newest] }: KnownOperator): string | undefined {
  if (!newest) return undefined;
  const { origin, pathname, search } = new URL(newest.mdsUrl);
  const segments = pathname.split("/");
  const at = segments.lastIndexOf(slug(newest.name));
  return at < 0 ? undefined : origin + segments.with(at, CITY_PLACEHOLDER).join("/") + search;
}
